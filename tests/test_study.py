"""From sources to sheets, and from filled sheets back to ratings."""

import json
import shutil
import subprocess
from collections import Counter
from random import Random
from xml.etree import ElementTree

import openpyxl
import pandas as pd
import pytest
import tiny
from launch import SHORT

from hbfl.data.demo.raters import make_pair, make_raters
from hbfl.feedback.questionnaire import closing_answers
from hbfl.feedback.read import read_ratings
from hbfl.io.errors import UserError
from hbfl.io.reading import read_lines
from hbfl.io.tables import write_table
from hbfl.io.writing import write_lines
from hbfl.policies import load_policy, translate
from hbfl.sheets.choice import choose_items, ratable
from hbfl.sheets.layout import assign

PAIRS = [make_pair(sentence, Random(n)) for n, sentence in enumerate(tiny.SENTENCES)]
QUALITY = {output.text: output.quality for pair in PAIRS for output in pair.outputs}
FILES = ["sources=text.de", "translations=[secret.en,other.en]"]
ODD = [
    "=1+1",
    "{=SUM(A1)}",
    "+49 30",
    "@home",
    "007",
    "NA",
    "https://example.org",
    "<b>&amp;",
    "1-2",
]


def write_texts(folder, sources=tiny.SOURCES, sides=None):
    write_lines(folder / "text.de", sources)
    sides = sides or [[pair.outputs[side].text for pair in PAIRS] for side in (0, 1)]
    for name, lines in zip(["secret.en", "other.en"], sides, strict=True):
        write_lines(folder / name, lines)


def fill(folder, quality=QUALITY.get):
    """Simulated raters answer every row of their workbooks."""
    random, files = Random(0), sorted(folder.glob("*.xlsx"))
    for rater, file in zip(make_raters(len(files), 0, random), files, strict=True):
        book = openpyxl.load_workbook(file)
        for _, _, _, *texts, answer in book["Ratings"].iter_rows(min_row=2):
            a, *b = (rater.perceive(quality(cell.value), random) for cell in texts)
            preferred = b and ("tie" if abs(a - b[0]) < 0.3 else "ab"[a < b[0]])
            answer.value = preferred or min(5, max(1, round(a)))
        book["Last question"]["D2"] = 7
        book.save(file)


def outputs(*rows):
    table = pd.DataFrame(rows, columns=["source", "translation", "reference"][: len(rows[0])])
    return ratable(table.assign(system="s"))


def test_a_large_chrf_gap_and_a_small_length_gap_come_first():
    right = "the child sees the bench"
    others = {
        "small gap": "the child sees the bunch",
        "best": "an old man took our keys",
        "long": "an old man took our keys and then went away, not looking back",
        "same": right,
        "empty": "",
    }
    rows = [(source, y, right) for source, other in others.items() for y in (right, other)]
    for table in outputs(*rows), outputs(*(row[:2] for row in rows)):
        chosen = choose_items(table, "pairwise", 9, "en")["source"].tolist()
        assert chosen[0] == "best" and set(chosen) == {"best", "long", "small gap"}
        assert choose_items(table, "cardinal", 2, "en")["source"].tolist() == ["best", "best"]
        assert len(choose_items(table, "cardinal", 99, "en")) == 8


def test_short_sentences_are_chosen_no_more_often_than_long_ones():
    random, rows = Random(0), []
    for number in range(2000):
        words = [str(random.random())[2:7] for _ in range(random.randint(2, 40))]
        other = [word if random.random() < 0.7 else "x" * random.randint(2, 8) for word in words]
        rows += [(f"{number} {' '.join(words)}", " ".join(text)) for text in (words, other)]
    chosen = choose_items(outputs(*rows), "pairwise", 200, "en")
    assert chosen["translation_a"].str.split().str.len().median() == pytest.approx(21, abs=2)


@pytest.mark.parametrize("seed", range(20))
def test_every_item_gets_its_raters_and_repeats_are_far_apart(seed):
    random = Random(seed)
    count, raters, share = random.randint(8, 60), random.randint(1, 5), random.choice([0, 0.25, 1])
    overlap = random.randint(1, raters)
    items = pd.DataFrame({"source": range(count), "translation_a": "x", "translation_b": "y"})
    sheets = assign(items, list(map(str, range(raters))), overlap, share, seed).values()
    assert Counter(x for rows in sheets for x in set(rows["source"])) == dict.fromkeys(
        range(count), overlap
    )
    for rows in sheets:
        places = rows.groupby("source")["order_shown"]
        gaps = (places.max() - places.min())[places.size() > 1]
        assert len(gaps) == round(share * len(places)) and (gaps >= len(rows) // 2).all()
        assert (rows["translation_a"] != rows["translation_b"]).all()
    assert set(pd.concat(sheets)["translation_a"]) == {"x", "y"}


@pytest.mark.parametrize("feedback", ["cardinal", "pairwise"])
def test_the_loop_from_study_to_translation(hbfl, experiment, demo, tmp_path, feedback):
    write_texts(tmp_path)
    count = {"cardinal": 360, "pairwise": 180}[feedback]
    study = hbfl(
        "study", *FILES, f"feedback={feedback}", "raters=4", f"items={count}", cwd=tmp_path
    )
    assert study.results == {"items": count, "raters": 4, "rows": count * 5}
    fill(sheets := study.folder / "sheets")
    assert (
        "may hold answers"
        in hbfl(
            "study",
            *FILES,
            f"feedback={feedback}",
            "raters=4",
            f"items={count}",
            cwd=tmp_path,
            check=False,
        ).stderr
    )

    checked = hbfl("reliability", f"ratings.path={sheets}", "logger=csv", "bootstrap=0")
    results = checked.results
    assert (results["ratings/items"], results["ratings/rows"]) == (count, count * 5)
    assert results["alpha/raw"] > 0.2 and results["intra/mean"] > 0.2
    assert results[f"{feedback}/difficulty/mean"] == 7 and "not read" not in checked.stderr

    trained = hbfl("train", f"ratings.path={sheets}", *SHORT)
    assert trained.results["test/bleu"] > trained.results["baseline/bleu"] + 2
    text = (demo / "adapt.test.de").read_text()
    run = hbfl("translate", f"policy.checkpoint={trained.folder}", stdin=text)
    assert run.stdout.splitlines() == read_lines(trained.folder / "test.hyp")


@pytest.fixture(scope="module")
def odd_study(hbfl, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    write_texts(folder, [f"{text} ü" for text in ODD], [ODD, [f"{text}0" for text in ODD]])
    run = hbfl(
        "study", *FILES, "references=other.en", "feedback=pairwise", "raters=[ana,ben]", cwd=folder
    )
    assert "only 9 items" in run.stderr
    fill(run.folder / "sheets", len)
    return run.folder


def test_text_stays_text_and_systems_stay_hidden(odd_study):
    sheet = openpyxl.load_workbook(odd_study / "sheets/ana.xlsx")["Ratings"]
    assert {cell.data_type for row in sheet.iter_rows(min_col=3) for cell in row} == {"s"}
    assert sheet.data_validations.dataValidation[0].formula1 == '"a,b,tie"'
    assert (
        "secret" not in str(list(sheet.values)) + (odd_study / "label_studio/ana.json").read_text()
    )
    table = read_ratings(odd_study / "sheets", texts=odd_study / "key.csv").table
    assert set(table["translation_a"]) == set(ODD) and set(table["system_a"]) == {"1: secret.en"}
    assert table["reference"].tolist() == table["translation_b"].tolist()


def test_a_table_written_as_a_workbook_holds_no_formula(tmp_path):
    write_table(tmp_path / "table.xlsx", pd.DataFrame({"text": ODD}))
    cells = openpyxl.load_workbook(tmp_path / "table.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type) for cell in cells] == [(text, "s") for text in ODD]


def test_sorted_and_half_finished_sheets_read_right(odd_study, tmp_path):
    expected = read_ratings(odd_study / "sheets").as_given()
    for name, answered in ("ana", 11), ("ben", 4):
        book = openpyxl.load_workbook(odd_study / f"sheets/{name}.xlsx")
        for (cell,) in book["Ratings"].iter_rows(min_row=answered + 2, min_col=6):
            cell.value = None
        book["Ratings"].move_range("A2:F4", rows=20)
        book.save(tmp_path / f"{name}.xlsx")
    found = read_ratings(tmp_path)
    assert found.as_given().equals(expected[:15]) and found.skipped == {"without an answer": 7}


def test_a_second_copy_of_a_sheet_is_refused(odd_study, tmp_path):
    for name in "ana.xlsx", "ana (1).xlsx":
        shutil.copy(odd_study / "sheets/ana.xlsx", tmp_path / name)
    with pytest.raises(UserError, match="both hold row 1 of the rater ana"):
        read_ratings(tmp_path)
    with pytest.raises(UserError, match="is a study"):
        read_ratings(odd_study)


def test_an_unreadable_difficulty_is_left_out(odd_study, tmp_path):
    book = openpyxl.load_workbook(odd_study / "sheets/ana.xlsx")
    book["Last question"]["D2"] = "quite hard"
    book.save(tmp_path / "ana.xlsx")
    found = closing_answers([tmp_path, odd_study / "sheets/ben.xlsx"])
    assert found.loc["pairwise", ["mean", "raters"]].tolist() == [7, 1]


def test_the_key_credits_a_shared_output_to_all_its_systems(tmp_path):
    (tmp_path / "key.csv").write_text("source,translation,system\nx,y,1: a+ft+2: b\n")
    (tmp_path / "rated.csv").write_text("rater,source,translation,rating\nana,x,y,3\n")
    table = read_ratings(tmp_path / "rated.csv", texts=tmp_path / "key.csv").table
    assert table["system"].tolist() == ["1: a+ft+2: b"]


@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
@pytest.mark.parametrize("ending", ["xlsx", "ods"])
def test_sheets_saved_by_libreoffice_read_the_same(odd_study, tmp_path, ending):
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    command += ["--convert-to", ending, "--outdir", tmp_path / "saved"]
    subprocess.run([*command, *odd_study.glob("sheets/*")], check=True, capture_output=True)
    assert read_ratings(tmp_path / "saved").table.equals(read_ratings(odd_study / "sheets").table)


def test_label_studio_tasks_match_their_config_and_the_sheets(odd_study, tmp_path):
    view = ElementTree.parse(odd_study / "label_studio/config.xml")
    assert [choice.get("value") for choice in view.iter("Choice")] == ["a", "b", "tie"]
    tasks = json.loads((odd_study / "label_studio/ana.json").read_text())
    assert {text.get("value")[1:] for text in view.iter("Text")} < tasks[0]["data"].keys()
    expected = read_ratings(odd_study / "sheets/ana.xlsx").as_given()
    for task, answer in zip(tasks, expected["preference"], strict=True):
        result = {"from_name": view.find("Choices").get("name"), "value": {"choices": [answer]}}
        task["annotations"] = [{"completed_by": 1, "result": [result]}]
    (tmp_path / "export.json").write_text(json.dumps(tasks[::-1]))
    assert read_ratings(tmp_path / "export.json").as_given()[expected.columns].equals(expected)


def test_a_lone_policy_is_set_against_its_samples(hbfl, experiment, tmp_path):
    write_texts(tmp_path)
    policy = experiment("baseline").folder / "policy.ckpt"
    job = [
        "sources=text.de",
        f"policies=[{policy}]",
        "feedback=pairwise",
        "items=10",
        "temperature=1",
    ]
    run = hbfl("study", *job, cwd=tmp_path)
    assert pd.read_csv(run.folder / "key.csv")["system"].value_counts().tolist() == [10, 10]


@pytest.mark.parametrize("precision", [32, "int8"])
def test_a_lone_policy_offers_its_beams_outputs(hbfl, experiment, tmp_path, precision):
    write_texts(tmp_path)
    policy = experiment("baseline").folder / "policy.ckpt"
    job = ["sources=text.de", f"policies=[{policy}]", "items=10", f"precision={precision}"]
    key = pd.read_csv(hbfl("study", *job, cwd=tmp_path).folder / "key.csv")
    best = key[key["system"].str.startswith("1: ")]
    assert (
        best["translation"].tolist()
        == translate(load_policy(policy), best["source"].tolist()).texts
    )
    assert key.groupby("source").size().tolist() == [4] * 5


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("translations=[]", "Give translations"),
        ("translations=[other.en,other.en] feedback=pairwise", "two different translations"),
        ("translations=[other.en,short]", "text.de has 200 lines but short has 1"),
        ("overlap=4", "more than the 3 raters"),
        ("raters=[ana,Ana]", "distinct names"),
        ("raters=[../ana]", "name a file"),
        ("raters=0", "raters=0 is not valid"),
    ],
)
def test_a_study_that_cannot_be_made_says_why(hbfl, tmp_path, overrides, message):
    write_texts(tmp_path)
    (tmp_path / "short").write_text("One line.")
    run = hbfl("study", *FILES, *overrides.split(), cwd=tmp_path, check=False)
    assert run.code == 1 and message in run.stderr and not (run.folder / "sheets").exists()
