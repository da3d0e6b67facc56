"""The controls, reranking, and the sentence that a run ends with."""

import numpy as np
import pandas as pd
import pytest
import sacrebleu
import torch
from test_reliability_command import Page

from hbfl.feedback.targets import permuted
from hbfl.io.reading import read_lines
from hbfl.io.writing import write_lines
from hbfl.policies.rerank import rerank
from hbfl.reporting.verdict import unlearnable, verdict
from hbfl.rewards import load_estimator


def test_permuting_destroys_only_the_values():
    rated = pd.DataFrame({"feedback": "cardinal", "target": np.arange(200) / 200})
    pairs = pd.DataFrame({"feedback": "pairwise", "target": [0.75] * 200, "wins": 3, "losses": 1})
    targets = pd.concat([rated, pairs], ignore_index=True).assign(source=range(400))
    found = permuted(targets, seed=0)
    assert found["source"].equals(targets["source"])
    assert sorted(found["target"][:200]) == rated["target"].tolist()
    assert abs(found["target"][:200].corr(rated["target"])) < 0.2
    outcomes = found[200:].value_counts(["target", "wins", "losses"])
    assert set(outcomes.index) == {(0.75, 3, 1), (0.25, 1, 3)} and outcomes.min() > 80


@pytest.mark.parametrize(("penalty", "chosen"), [(0, "ccccc"), (1.5, "bbbb"), (4, "a")])
def test_reranking_by_hand(penalty, chosen):
    def length(_, texts):
        return torch.tensor([float(len(text)) for text in texts])

    assert rerank("xy", [["a", "bbbb", "ccccc"], [""]], length, penalty) == [chosen, ""]


RUN = {
    "steps": 50,
    "best_step": 25,
    "ratings/rows": 9,
    "baseline/bleu": 20.0,
    "baseline/chrf": 40.0,
}
RUN |= {"test/bleu": 21.26, "test/chrf": 39.0, "p_value/bleu": 0.01, "p_value/chrf": 0.5}
RERANKED = {
    "reranked/bleu": 22.0,
    "control/bleu": 21.5,
    "reranked/chrf": 41.0,
    "control/chrf": 41.0,
}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({}, "The model improved, with +1.3 BLEU and -1.0 chrF (not significant); next"),
        ({}, "next, run ratings.permute=true"),
        ({"p_value/chrf": 0.01}, "had mixed results"),
        ({"p_value/bleu": 0.06}, "did not change significantly"),
        ({"p_value/bleu": 0.06, "best_step": 50}, "raise trainer.max_steps"),
        (
            {"test/bleu": 18.0, "best_step": 50},
            "got worse, with -2.0 BLEU and -1.0 chrF (not significant); keep the starting model",
        ),
        ({"best_step": 0}, "is unchanged"),
        ({"test/seen_sources": 3}, "a leak of test sources inflates"),
        ({"simulated": True}, "On simulated data, the model"),
        ({"ratings/permuted": True}, "this is the control"),
        (RERANKED, "add +0.5 BLEU and +0.0 chrF over permuted ones, which may be chance;"),
        (RERANKED | {"p_value_control/bleu": 0.01}, "over permuted ones;"),
    ],
)
def test_the_verdict_says_what_was_measured(change, words):
    assert words in verdict("adapt", RUN | change)


def test_one_learnable_type_of_feedback_or_too_few_ratings_do_not_stop_a_run():
    def audit(low, high, prefix=""):
        key = f"{prefix}estimator/spearman_human"
        return {key: 0.1, f"{key}_low": low, f"{key}_high": high}

    assert unlearnable(audit(-0.1, 0.2))
    assert not unlearnable(audit(-0.1, 0.2) | audit(0.1, 0.3, "pairwise/"))
    both = audit(-0.1, 0.2) | audit(0.1, 0.3, "pairwise/")
    assert "learned the pairwise ratings" in verdict("estimator", both)
    assert not any(map(unlearnable, [{}, audit(-0.4, 0.6), audit(None, None)]))


def test_a_run_reports_its_reranked_system_and_the_control(hbfl, experiment, demo, tmp_path):
    run = experiment("rl_pairwise")
    results, reranked = run.results, read_lines(run.folder / "reranked.hyp")
    references = read_lines(demo / "adapt.test.en")
    assert results["reranked/bleu"] == pytest.approx(
        sacrebleu.corpus_bleu(reranked, [references]).score
    )
    assert results["reranked/bleu"] > results["control/bleu"] and results["rerank/chosen"]
    assert next(iter(results)) == "verdict" and "the model improved" in results["verdict"]
    assert run.stdout.startswith(results["verdict"])
    page = Page(run.folder / "report.html")
    assert results["verdict"] in page.text.replace("&#39;", "'") and len(page.links) == 1
    assert run.stderr.index("The estimator learned") < run.stderr.index("Stage 3 of 5: adaptation")
    write_lines(tmp_path / "in", read_lines(demo / "adapt.test.de")[:100])
    best = hbfl("translate", f"policy.checkpoint={run.folder}", f"input={tmp_path}/in")
    assert best.stdout.splitlines() == reranked[:100] != read_lines(run.folder / "test.hyp")[:100]


def test_noise_stops_a_run_but_not_the_control(hbfl, own_files, demo, tmp_path):
    ratings = pd.read_csv(demo / "cardinal.csv")[["source", "translation", "rating"]][:400]
    ratings.to_csv(tmp_path / "true.csv", index=False)
    ratings["rating"] = np.random.default_rng(0).permutation(ratings["rating"])
    ratings.to_csv(tmp_path / "noise.csv", index=False)
    job = ["train", *own_files, "estimator.trainer.max_steps=20", "skip_checks=[]"]
    job += ["estimator.cross_validate_below=300", "estimator.control=true"]
    stopped = hbfl(*job, "ratings.path=noise.csv", cwd=tmp_path, check=False)
    assert stopped.code == 1 and "cannot learn these ratings" in stopped.stderr.splitlines()[-1]
    assert stopped.results["estimator/test_items"] == len(
        ratings.groupby(["source", "translation"])
    )
    assert not (stopped.folder / "policy.ckpt").exists()
    hinted = hbfl(*job, "ratings.path=noise.csv", "skip_checks=learnable", cwd=tmp_path)
    assert hinted.results["steps"] == 2
    control = ["ratings.path=true.csv", "ratings.permute=true", "hydra.run.dir=control"]
    assert "this is the control" in hbfl(*job, *control, cwd=tmp_path).stdout
    estimator = load_estimator(tmp_path / "control/estimator.ckpt")
    own, other = estimator.score_with_control(ratings["source"][:9].tolist(), ["The bench."] * 9)
    assert not own.equal(other)
    given = ["estimator.checkpoint=control/estimator.ckpt", "ratings.permute=true"]
    assert "this is the control" in hbfl(*job, *given, "hydra.run.dir=given", cwd=tmp_path).stdout
    used = load_estimator(tmp_path / "given/estimator.ckpt")
    assert used.score(ratings["source"][:9].tolist(), ["The bench."] * 9).equal(other)


def test_a_dry_run_lists_the_stages_and_leaves_the_folder_alone(hbfl, own_files, tmp_path):
    job = ["train", *own_files, "cache_dir=cache"]
    planned = hbfl(*job, "dry_run=true", cwd=tmp_path).stdout
    assert "2. adaptation" in planned and "cached" not in planned and "Downloads: none" in planned
    assert not [*tmp_path.glob("run/*"), *tmp_path.glob("cache/estimator")]
    run = hbfl(*job, cwd=tmp_path)
    results = run.results
    assert "1. reward estimator cached" in " ".join(
        hbfl(*job, "dry_run=true", cwd=tmp_path).stdout.split()
    )
    assert run.results == results
    bad = hbfl(*job, "dry_run=true", "data.adapt.test=absent", cwd=tmp_path, check=False)
    assert "Cannot read absent.de" in bad.stderr


def test_a_dry_run_downloads_no_corpus(hbfl, tmp_path):
    run = hbfl("train", "data=wmt_ted", "dry_run=true", f"cache_dir={tmp_path}")
    assert "The run first downloads http" in run.stdout and not list(tmp_path.glob("downloads/*"))
