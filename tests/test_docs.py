"""The manual's commands run, and what it points to exists."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest
import tiny
import yaml
from omegaconf import OmegaConf
from test_study import fill

from hbfl import api
from hbfl.io.reading import read_lines
from hbfl.io.writing import write_lines
from hbfl.policies import load_policy, translate
from hbfl.runs import read_results

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SMALLER = {
    "study": ["items=20", "skip_checks=language"],
    "reliability": ["bootstrap=0", "logger=csv"],
    "translate": ["policy.max_length_ratio=0.2"],
    "train": [
        "estimator.name=encoder/model",
        "estimator.trainer.max_steps=5",
        "trainer.max_steps=2",
        "learner.max_tokens=200",
        "estimator.audit_cases=4",
        "estimator.damage.rated=10",
        "estimator.cross_validate_below=0",
        "imitation.trainer.max_steps=1",
        "logger=csv",
        "estimator.damage.samples=4",
        "policy.max_length_ratio=0.2",
        "skip_checks=[language,learnable]",  # random models write no language
    ],
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)


def test_the_tutorial_runs(hbfl, tmp_path, monkeypatch, capsys):
    """On tiny random models and generated text, with simulated raters."""
    for name in "text", "t5", "marian", "encoder":
        (tmp_path / name).mkdir()
    for family in "t5", "marian", "encoder":
        tiny.save_model(family, tmp_path / family)
    for split, rows in ("train", slice(16, 80)), ("dev", slice(8)), ("test", slice(8, 16)):
        write_lines(tmp_path / f"text/{split}.de", tiny.SOURCES[rows])
        if split != "train":
            write_lines(tmp_path / f"text/{split}.en", tiny.REFERENCES[rows])

    page = ROOT / "docs/tutorial.md"
    script = "".join(blocks(page, "sh")).replace("\\\n", "")
    for line in script.replace("google/flan-t5-small", "t5/model").splitlines():
        # Two steps leave a model's translations as they were, so another one stands for the old.
        _, command, *overrides = shlex.split(line.replace("[t5/model,", "[marian/model,"))
        hbfl(
            command, f"hydra.run.dir={command}", *overrides, *SMALLER.get(command, []), cwd=tmp_path
        )
        if command == "study":
            fill(tmp_path / overrides[-1].partition("=")[2] / "sheets", lambda y: 1 + len(y) % 5)
    assert read_lines(tmp_path / "new.en") == read_lines(tmp_path / "run/test.hyp")
    assert all((tmp_path / name / "report.html").exists() for name in ("trust", "report"))
    monkeypatch.chdir(tmp_path)
    exec(*blocks(page, "python"))
    policy = load_policy("run/policy.ckpt")
    printed = capsys.readouterr().out.strip()
    expected = translate(policy, ["Das Kind sieht die Bank."]).texts[0]
    assert expected and printed.startswith(expected)  # `generate` has another length limit


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_headings_and_functions(page):
    for label, file, anchor in re.findall(r"\[([^]]*)\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
        for name in re.findall(r"`(\w+)`", label) if file.endswith(".py") else []:
            assert re.search(rf"(def|class) {name}\b", target.read_text()), name


def test_the_reference_names_every_setting_of_train():
    def leaves(node):
        for name, value in node.items():
            yield from leaves(value) if isinstance(value, dict) and name != "columns" else [name]

    words = set(re.findall(r"\w+", (ROOT / "docs/settings.md").read_text()))
    for name in (
        "train",
        "inputs",
        "decoding",
        "languages",
        "seed",
        "tables",
        "metrics",
        "safeguards/default",
        "logger/wandb",
    ):
        config = OmegaConf.to_container(OmegaConf.load(ROOT / f"conf/{name}.yaml"))
        own = {
            key: value for key, value in config.items() if key not in ("defaults", "hydra", "kind")
        }
        assert set(leaves(own)) <= words


@pytest.mark.slow
def test_from_dataframes_to_a_trained_model(own_files, tmp_path, monkeypatch, capsys):
    """The manual's lines, on tiny random models, with simulated corrections beside the ratings."""
    monkeypatch.chdir(tmp_path)
    small = dict(word.split("=") for word in own_files if not word.startswith(("data", "ratings")))
    small = {key: yaml.safe_load(value) for key, value in small.items()} | {"cache_dir": "cache"}
    small |= {"policy.max_length_ratio": 1, "imitation.trainer.max_steps": 1}
    real = api.run
    monkeypatch.setattr(api, "run", lambda name, folder, given: real(name, folder, given | small))
    ratings = pd.read_csv("ratings.csv").assign(correction=lambda rows: rows["reference"][:40])
    dev = pd.DataFrame({"source": tiny.SOURCES[8:16], "reference": tiny.REFERENCES[8:16]})
    names = {"ratings": ratings, "texts": pd.DataFrame({"source": tiny.SOURCES[:8]}), "dev": dev}
    exec(blocks(ROOT / "docs/training.md", "python")[-1], names)
    results = read_results(tmp_path / "run")
    assert results["verdict"] in capsys.readouterr().out and names["policy"].languages == [
        "de",
        "en",
    ]
    assert (results["steps"], results["ratings/corrections"]) == (2, 40)
