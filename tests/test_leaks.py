"""The test set stays out of training, or the scores say that it did not."""

import pandas as pd
import pytest
import tiny
from launch import SHORT, SMALL

from hbfl.data.seen import UNKNOWN, SeenSources, hash_sources
from hbfl.io.reading import read_lines
from hbfl.io.writing import write_lines
from hbfl.policies import load_policy
from hbfl.rewards import load_estimator

TEST = tiny.SOURCES[16:24]


def test_a_source_is_recognised_in_any_spelling():
    spellings = ["Die Tür ist zu.", "die tu\u0308r\xa0ist zu .", "„Die Tür ist zu“"]
    assert (
        SeenSources.of(spellings[:1]).count(hash_sources([*spellings, "Die Tür ist auf.", "?"]))
        == 3
    )
    assert UNKNOWN.count(hash_sources(spellings)) is None
    assert (UNKNOWN | SeenSources.of(spellings)).count(hash_sources(spellings)) == 3


@pytest.fixture
def leaky(own_files, tmp_path):
    """Of the test sources, training has one, validation two and the ratings three."""
    write_lines(tmp_path / "train.de", [*tiny.SOURCES[:8], TEST[0].lower()])
    for language, texts in ("de", tiny.SOURCES), ("en", tiny.REFERENCES):
        write_lines(tmp_path / f"dev.{language}", texts[8:18])
    ratings = pd.read_csv(tmp_path / "ratings.csv")
    renamed = dict(zip(ratings["source"].unique(), TEST[5:], strict=False))
    ratings.replace({"source": renamed}).to_csv(tmp_path / "ratings.csv", index=False)
    return own_files


def test_test_sources_are_counted_and_change_nothing(hbfl, leaky, tmp_path):
    run = hbfl("train", *leaky, cwd=tmp_path)
    counts = {name: count for name, count in run.results.items() if name.startswith("leaks/")}
    assert counts == {"leaks/train": 1, "leaks/valid": 2, "leaks/ratings": 3, "leaks/policy": None}
    assert run.results["test/seen_sources"] is None and "Inflated" not in run.stdout

    write_lines(tmp_path / "train.de", tiny.SOURCES[:8])
    ratings = pd.read_csv(tmp_path / "ratings.csv")
    ratings.loc[ratings["source"].isin(TEST), "translation"] += " more"
    ratings.to_csv(tmp_path / "ratings.csv", index=False)
    clean = hbfl("train", *leaky, "hydra.run.dir=clean", cwd=tmp_path)
    assert "Fitting" not in clean.stderr
    assert (tmp_path / "clean/policy.ckpt").read_bytes() == (
        run.folder / "policy.ckpt"
    ).read_bytes()


def test_a_leak_that_was_allowed_follows_the_models_into_every_table(hbfl, leaky, tmp_path):
    def train(folder, *overrides):
        return hbfl("train", *leaky, *overrides, f"hydra.run.dir=runs/{folder}", cwd=tmp_path)

    assert "Inflated: 5 of 8" in train("first", "data.exclude_test=false").stdout
    train("fit", "data.exclude_test=false", "stage=estimator", "estimator.held_out=0.01")
    assert load_estimator(tmp_path / "runs/fit/estimator.ckpt").seen.count(hash_sources(TEST)) == 3
    assert (
        "Inflated: 3 of 8" in train("judged", "estimator.checkpoint=runs/fit/estimator.ckpt").stdout
    )
    start = ["policy.name=null", "policy.checkpoint=runs/first/policy.ckpt", "stage=baseline"]
    assert "through the starting model" in train("second", *start).stdout
    report = hbfl("report", "runs=runs", "logger=csv", cwd=tmp_path)
    for name in "report.html", "tables.md", "tables.tex", "tables/translation.csv":
        assert (report.folder / name).read_text().count("Inflated") == 3


def test_pre_training_never_sees_the_test_set(hbfl, demo, tmp_path):
    for language, texts in ("de", tiny.SOURCES), ("en", tiny.REFERENCES):
        write_lines(tmp_path / f"all.{language}", texts)
        write_lines(tmp_path / f"test.{language}", texts[16:24])
    job = ["train", "+experiment=pretrain", "data=custom", "data.adapt.test=test", *SMALL[:3]]
    job += [f"data.pretrain.valid={demo}/pretrain.valid", "trainer.max_steps=1", "logger=csv"]
    refused = hbfl(*job, "data.pretrain.train=test", cwd=tmp_path, check=False)
    assert "Every source of data.pretrain is in data.adapt.test" in refused.stderr
    run = hbfl(*job, "data.pretrain.train=all", cwd=tmp_path)
    left = sum(source not in TEST for source in read_lines(tmp_path / "all.de"))
    assert f"on {left} sentence pairs" in run.stderr and run.results["leaks/pretrain"] == 8
    assert run.results["test/seen_sources"] == 0 and run.results["test/caveat"] is None
    assert load_policy(run.folder / "policy.ckpt").seen.count(hash_sources(tiny.SOURCES)) == left


def test_vowel_and_tone_marks_tell_sentences_apart():
    assert len(set(hash_sources(["वह काम करता है", "वह कम करती है", "ไม่", "ไม้"]))) == 4


def test_a_policy_remembers_that_its_reward_was_unknown(hbfl, tmp_path):
    run = hbfl("train", "reward._target_=test_imitation.flat", *SHORT, "trainer.max_steps=1")
    assert not load_policy(run.folder / "policy.ckpt").seen.complete
