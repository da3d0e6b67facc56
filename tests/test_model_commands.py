"""Translating, scoring and evaluating through the real command line."""

import pandas as pd
import pytest
import tiny
import transformers

from hbfl.io.reading import read_lines
from hbfl.io.writing import write_lines
from hbfl.policies import load_policy, translate
from hbfl.rewards import load_estimator


def test_translate_repeats_the_test_output(hbfl, experiment, demo, tmp_path):
    folder = experiment("rl_pairwise").folder
    write_lines(tmp_path / "in", ["", *read_lines(demo / "adapt.test.de")])
    files = [f"input={tmp_path / 'in'}", f"output={tmp_path / 'out'}"]
    run = hbfl("translate", f"policy.checkpoint={folder / 'policy.ckpt'}", *files)
    assert read_lines(tmp_path / "out") == ["", *read_lines(folder / "test.hyp")]
    assert run.results["lines"] == 501


def test_score_keeps_rows_and_sides(hbfl, experiment, tmp_path):
    checkpoint = experiment("estimator_pairwise").folder / "estimator.ckpt"
    texts = {"Translation A": ["The z.", "The a."], "Translation B": ["The bench.", "NA"]}
    given = pd.DataFrame({"Id": ["007", "8"], "Source": "Die Bank.", **texts})
    given.to_csv(tmp_path / "in.csv", sep=";", index=False)
    hbfl(
        "score",
        f"estimator.checkpoint={checkpoint}",
        "input=in.csv",
        "output=out.csv",
        cwd=tmp_path,
    )
    scored = pd.read_csv(tmp_path / "out.csv", dtype={"Id": str}, keep_default_na=False)
    pd.testing.assert_frame_equal(scored[given.columns], given)
    for side, column in zip("ab", texts.values(), strict=True):
        expected = load_estimator(checkpoint).score(["Die Bank."] * 2, column)
        assert scored[f"reward_{side}"].tolist() == pytest.approx(expected.tolist(), abs=1e-5)


def test_translate_reranks_standard_input(hbfl, experiment, demo):
    policy = experiment("baseline").folder / "policy.ckpt"
    estimator = experiment("estimator_pairwise").folder / "estimator.ckpt"
    sources = read_lines(demo / "adapt.test.de")[:30]
    models = [f"policy.checkpoint={policy}", f"estimator.checkpoint={estimator}"]
    run = hbfl("translate", *models, stdin="\n".join(sources))
    found, reward = (
        translate(load_policy(policy), sources, n_best=5),
        load_estimator(estimator).score,
    )
    best = [
        max(texts, key=lambda text: float(reward([source], [text])))
        for source, texts in zip(sources, found.n_best, strict=True)
    ]
    assert run.stdout.splitlines() == best != found.texts


def test_evaluate_repeats_a_runs_scores(hbfl, experiment, demo):
    trained = experiment("rl_pairwise")
    files = [f"hypotheses={trained.folder}/test.hyp", f"baseline={trained.folder}/baseline.hyp"]
    run = hbfl("evaluate", *files, f"references={demo}/adapt.test.en")
    assert {"test/ter", "p_value/bleu", "signature/chrf"} <= run.results.keys()
    assert run.results.items() <= trained.results.items()


def test_a_lora_run_leaves_a_plain_model(hbfl, own_files, tmp_path):
    adapters = ["policy.lora=2", "learner=supervised", "data.adapt.train=dev", "learner.lr=0.01"]
    run = hbfl("train", *own_files, *adapters, cwd=tmp_path)
    before, after = (
        transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).state_dict()
        for folder in (tmp_path / "mbart50/model", run.folder / "model")
    )
    assert before.keys() == after.keys()
    changed = {name for name in before if not before[name].equal(after[name])}
    assert changed and all(
        name.endswith(("_proj.weight", "fc1.weight", "fc2.weight")) for name in changed
    )
    policy = load_policy(run.folder / "policy.ckpt")
    assert translate(policy, tiny.SOURCES[16:24], 1, 0.2).texts == read_lines(
        run.folder / "test.hyp"
    )
