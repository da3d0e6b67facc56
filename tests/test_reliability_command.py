import subprocess
import sys
from html.parser import HTMLParser

import pandas as pd
import pytest
from test_analysis import simulate

from hbfl.feedback.read import read_ratings

MARKUP = '<script>alert("x")</script> & [bold]'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in {"src", "href"}]

    def handle_data(self, data):
        self.text += data


def test_one_file(hbfl, tmp_path):
    table = simulate("cardinal", pairs=60).replace({"simulated-08-careless": MARKUP})
    table["translation"] = "=" + table["translation"]
    table.to_csv(tmp_path / "ratings.csv", index=False)
    run = hbfl("reliability", "ratings.path=ratings.csv", cwd=tmp_path)

    results = run.results
    assert results["alpha/raw_low"] < results["alpha/raw"] < results["alpha/raw_high"]
    assert results["alpha/raw"] < results["alpha/normalized"] < results["alpha/filtered"]
    assert not results["simulated"] and MARKUP in run.stdout
    assert list(run.folder.glob("wandb/offline-run-*/files/media/images/*.png"))

    page = Page(run.folder / "report.html")
    assert MARKUP in page.text and "script" not in page.tags
    assert [link[:22] for link in page.links] == ["data:image/png;base64,"]

    for name in ("cleaned", "disputed"):
        assert pd.read_csv(run.folder / f"{name}.csv")["translation"].str.startswith("'=").all()
    cleaned = read_ratings(run.folder / "cleaned.csv").as_given().drop(columns="z_score")
    expected = table[table["rater"].isin(cleaned["rater"])]
    assert MARKUP not in set(cleaned["rater"])
    assert cleaned.to_dict("list") == expected.to_dict("list")


def test_it_needs_no_torch(tmp_path):
    (tmp_path / "ratings.csv").write_text("rater,item,rating\nx,1,3\ny,1,4")
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "hbfl.reliability",
        "ratings.path=ratings.csv",
    ]
    imports = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr
    assert " pandas\n" in imports and " torch\n" not in imports


def test_both_types_and_the_questionnaire(hbfl, tmp_path):
    (tmp_path / "q.csv").write_text(
        "rater,feedback,score\nx,cardinal,4\ny,cardinal,5\nz,pairwise,6"
    )
    run = hbfl("reliability", "ratings.questionnaire=q.csv", "logger=csv", cwd=tmp_path)
    results = run.results
    assert results["cardinal/ratings/raters"] == 16 and results["pairwise/ratings/raters"] == 14
    assert results["cardinal/filter/raters_kept"] == 13
    assert results["cardinal/difficulty/mean"] == 4.5
    assert 0 <= results["welch/p"] <= 1 and 0 <= results["anova/p"] <= 1
    assert "Simulated" in run.stdout and "Simulated" in Page(run.folder / "report.html").text


@pytest.mark.parametrize(
    ("rows", "reason"),
    [("x,1,3\ny,2,4", "no item was judged by two"), ("x,1,3\ny,1,3", "are the same")],
)
def test_undefined_alpha_is_explained(hbfl, tmp_path, rows, reason):
    (tmp_path / "ratings.csv").write_text(f"rater,item,rating\n{rows}")
    run = hbfl("reliability", "ratings.path=ratings.csv", "logger=csv", cwd=tmp_path)
    assert run.results["alpha/raw"] is None and reason in run.stdout


def test_the_ratings_are_never_overwritten(hbfl, tmp_path):
    (tmp_path / "run").mkdir()
    (path := tmp_path / "run" / "cleaned.csv").write_text(
        text := "rater,item,rating\nx,1,3\ny,1,4\n"
    )
    run = hbfl("reliability", f"ratings.path={path}", "logger=csv", cwd=tmp_path, check=False)
    assert "would overwrite" in run.stderr and path.read_text() == text
