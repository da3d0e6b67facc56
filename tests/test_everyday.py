"""The command line as people type it."""

import sys
from importlib.metadata import version

import pytest
import tiny
from hydra.core.override_parser.overrides_parser import OverridesParser

from hbfl.__main__ import main
from hbfl.cli.arguments import for_hydra
from hbfl.io import read_lines, write_lines
from hbfl.policies import HfPolicy, translate

SCORER = "def brevity(sources, texts): return [len(x) - len(y) for x, y in zip(sources, texts)]"


def test_the_version(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["hbfl", "--version"])
    main()
    assert capsys.readouterr().out == f"hbfl {version('hbfl')}\n"


@pytest.mark.parametrize(
    ("word", "value"),
    [
        ("input=für alle (1).csv", "für alle (1).csv"),
        ("input=runs/lr=0.1/it's[2].txt", "runs/lr=0.1/it's[2].txt"),
        ("input=a,b", "a,b"),
        ("input=[x]", "[x]"),
        ("output=new,better.en", "new,better.en"),
        ("ratings.path=[Jörg.csv,'b,c.csv', d.csv]", ["Jörg.csv", "b,c.csv", "d.csv"]),
        ("input='quoted = already'", "quoted = already"),
        ("metrics=[meteor,beer]", ["meteor", "beer"]),
        ("learner.lr=1e-4", 1e-4),
    ],
)
def test_values_need_no_nested_quotes(word, value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "a,b.de", "[x]":
        (tmp_path / name).touch()
    assert OverridesParser.create().parse_override(*for_hydra([word])).value() == value


def test_a_sweep_stays_a_sweep():
    flag, word = for_hydra(["ratings.path=Jörg.csv,Ann.csv", "-m"])
    swept = OverridesParser.create().parse_override(word).sweep_iterator()
    assert flag == "-m" and [getattr(v, "text", v) for v in swept] == ["Jörg.csv", "Ann.csv"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("learner.temprature", "learner.temperature"), ("beam_size", "policy.beam_size")],
)
def test_an_unknown_key_gets_a_suggestion(hbfl, typed, meant):
    assert f"Did you mean {meant}" in hbfl("train", f"{typed}=1", check=False).stderr


def test_a_scorer_of_ones_own_reranks_and_is_a_metric(hbfl, tmp_path):
    (tmp_path / "mine.py").write_text(SCORER)
    model, sources = tiny.save_model("marian", tmp_path), tiny.SOURCES[:3]
    write_lines(tmp_path / "für,uns.de", sources)
    search = ["policy.name=model", "policy.max_length_ratio=0.1", "reward._target_=mine.brevity"]
    hbfl("translate", *search, "input=für,uns.de", "output=new.en", cwd=tmp_path, folder=False)
    n_best = translate(HfPolicy.pretrained(str(model), "de", "en"), sources, 4, 0.1, 4).n_best
    texts = read_lines(tmp_path / "new.en")
    assert texts == [min(ranked, key=len) for ranked in n_best]
    assert not (tmp_path / "outputs").exists()
    files = ["hypotheses=new.en", "references=new.en", "sources=für,uns.de"]
    run = hbfl("evaluate", *files, "metrics=mine.brevity", cwd=tmp_path)
    expected = (sum(map(len, sources)) - sum(map(len, texts))) / 3
    assert run.results["test/brevity"] == pytest.approx(expected) and "brevity" in run.stdout
