"""Training through the real command line."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest
import sacrebleu
from launch import BRIEF, SHORT
from test_config import EXPERIMENTS

from hbfl.__main__ import COMMANDS
from hbfl.io.reading import read_lines
from hbfl.io.writing import write_lines


def gain(run):
    return run.results["test/bleu"] - run.results["baseline/bleu"]


@pytest.mark.parametrize("name", [name for name in EXPERIMENTS if name != "reliability"])
def test_every_experiment_runs_and_learns(experiment, demo, name):
    run, (stage, _, chosen, _) = experiment(name), EXPERIMENTS[name]
    results = run.results
    assert results["simulated"] and "Simulated" in run.stdout
    assert "Warning" not in run.stderr and "GPU" not in run.stderr
    if chosen == "rater":
        assert results["ratings/raters"] - results["filter/raters_kept"] >= 3
        assert results["alpha/filtered"] > results["alpha/raw"] + 0.05
    if stage == "estimator":
        assert results["estimator/spearman_human"] > 0.4 > -0.4 > results["estimator/spearman_ter"]
        assert results["damage/untranslated"] > 0.5 and "Synthetic damage" in run.stdout
        assert all((run.folder / file).exists() for file in ("estimator.ckpt", "calibration.png"))
        return
    output, references = read_lines(run.folder / "test.hyp"), read_lines(demo / "adapt.test.en")
    assert results["test/bleu"] == pytest.approx(sacrebleu.corpus_bleu(output, [references]).score)
    assert results["test/bleu"] > 50 and (run.folder / "policy.ckpt").exists()
    if stage == "adapt":
        assert gain(run) > 2 and results["p_value/bleu"] < 0.01 and results["steps"] == 20


def test_the_gain_comes_from_the_ratings(hbfl, experiment):
    control = hbfl("train", "+experiment=rl_pairwise", "reward=shuffled", *SHORT)
    assert gain(experiment("rl_pairwise")) > gain(control) + 2


@pytest.mark.parametrize("learner", ["best_of_k", "dpo", "supervised"])
def test_the_other_learners_learn(hbfl, learner):
    assert gain(hbfl("train", f"learner={learner}", *SHORT)) > 2


def test_without_any_reference_a_run_learns_and_makes_up_no_score(hbfl, experiment, demo, tmp_path):
    for split in "train", "test":
        write_lines(tmp_path / f"{split}.de", read_lines(demo / f"adapt.{split}.de"))
    start = experiment("baseline")
    given = [f"policy.checkpoint={start.folder}/policy.ckpt", f"ratings.path={demo}/pairwise.csv"]
    texts = ["data=custom", "data.adapt.train=train", "data.adapt.test=test"]
    run = hbfl("train", *given, *texts, "estimator=bilstm_cnn", *SHORT, cwd=tmp_path)
    assert "No validation references" in run.stderr and "BLEU" not in run.stdout
    assert not {"test/bleu", "baseline/bleu"} & run.results.keys()
    output, references = read_lines(run.folder / "test.hyp"), read_lines(demo / "adapt.test.en")
    assert sacrebleu.corpus_bleu(output, [references]).score > start.results["test/bleu"] + 2


def test_a_run_that_learns_nothing_returns_its_start(hbfl):
    run = hbfl("train", "reward=constant", *SHORT, "trainer.max_steps=2")
    assert gain(run) == run.results["best_step"] == 0
    assert "No step beat the starting policy" in run.stderr


def test_the_curves_are_logged(experiment):
    logged = set(pd.read_csv(experiment("rl_pairwise").folder / "metrics.csv")["name"])
    curves = {"reward", "baseline", "entropy", "output_length"}
    assert {*(f"train/{name}" for name in curves), "valid/bleu", "valid/chrf"} <= logged


def test_both_types_of_feedback_train_and_tune_one_estimator(hbfl, own_files, demo, tmp_path):
    both = [
        "ratings.path=null",
        "ratings.cardinal=ratings.csv",
        f"ratings.pairwise={demo}/pairwise.csv",
    ]
    tuning = ["trainer.max_steps=100", "estimator.tuning.steps=4", "estimator.tuning.lr=1e-3"]
    run = hbfl("train", "stage=estimator", *own_files, *both, *tuning, cwd=tmp_path)
    results = run.results
    assert results["estimator/spearman_human"] == results["cardinal/estimator/spearman_human"]
    assert results["estimator/pair_accuracy"] == results["pairwise/estimator/pair_accuracy"]
    assert results["damage/untranslated"] > 0.95 and results["damage/doubled"] > 0.9
    assert "estimator/tuned_steps" in results and "cardinal/alpha/raw" in results


def test_a_finished_model_is_neither_overwritten_nor_used_backwards(hbfl, experiment):
    done = experiment("baseline")
    before, record = done.results, done.folder / ".hydra" / "overrides.yaml"
    again = hbfl("train", "seed=2", *BRIEF, cwd=done.folder.parent, check=False)
    assert "other settings (seed was 1)" in again.stderr and done.results == before
    assert "baseline" in record.read_text() and "seed" not in record.read_text()
    again = hbfl("train", "+experiment=baseline", *BRIEF, cwd=done.folder.parent)
    assert "finished already" in again.stderr and again.stdout == done.stdout
    backwards = ["+experiment=baseline", "data.source_lang=en", "data.target_lang=de", "logger=csv"]
    run = hbfl("train", *backwards, f"policy.checkpoint={done.folder / 'policy.ckpt'}", check=False)
    assert "translates de to en" in run.stderr


def test_own_files_repeat_exactly_until_the_ratings_change(hbfl, own_files, tmp_path):
    own_files = [*own_files, "cache_dir=cache"]  # the shared one may hold another test's estimator

    def run():
        finished = hbfl("train", "+experiment=rl_cardinal", *own_files, cwd=tmp_path)
        assert "Adapting" in finished.stderr
        assert not finished.results["simulated"]
        return "Fitting" in finished.stderr, (finished.folder / "policy.ckpt").read_bytes()

    fitted, first = run()
    shutil.rmtree(tmp_path / "run")
    fitted_again, second = run()
    assert fitted and not fitted_again and first == second
    pd.read_csv(tmp_path / "ratings.csv")[:-1].to_csv(tmp_path / "ratings.csv", index=False)
    assert run()[0]
    (tmp_path / "ratings.csv").unlink()
    failed = hbfl("train", "+experiment=rl_cardinal", *own_files, cwd=tmp_path, check=False)
    assert "Cannot read" in failed.stderr and failed.results["steps"] == 2


def test_a_quoted_name_may_hold_any_character(hbfl, own_files, tmp_path):
    (tmp_path / "ratings.csv").rename(tmp_path / "für=alle.csv")
    run = hbfl("train", *own_files, "learner=opl", "ratings.path='für=alle.csv'", cwd=tmp_path)
    assert run.results["steps"] == 2


def test_a_users_own_reward(hbfl, tmp_path):
    (tmp_path / "mine.py").write_text(
        "def likes(sources, translations, word):\n    return [word in t for t in translations]\n"
    )
    reward = ["reward._target_=mine.likes", "+reward.word=bench", "learner=reinforce"]
    run = hbfl("train", *reward, "safeguards=none", *SHORT, cwd=tmp_path)
    before, after = ((run.folder / f"{name}.hyp").read_text() for name in ("baseline", "test"))
    assert after.count("bench") > before.count("bench") + 10


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("learner.temperature=0", "learner.temperature=0 is not valid: it must be greater than 0"),
        ("learner.k=0", "learner.k=0 is not valid"),
        ("learner.k=1001", "less than or equal to 1000"),
        ("learner.tau=1", "Unknown setting learner.tau"),
        ("+learner.tau=1", "Unknown setting learner.tau"),
        ("+colour=red", "Unknown setting colour"),
        ("+experiment=rl", "rl_pairwise"),
        ("experiment=opl", "+experiment="),
        ("ratings.path=für.csv", "Cannot read für.csv"),
        ("data.source_lang=false", "put it in quotes"),
        ("trainer.max_time=600", "DD:HH:MM:SS"),
        ("data.source_lang=en logger=csv", "are both en"),
        ("reward._target_=operator.setitem logger=csv", "missing a required argument"),
        ("policy.checkpoint=run/policy.ckpt logger=csv", "would overwrite an input"),
        ("logger.offline=false", "wandb login"),
        ("ratings.path=absent.csv logger=csv", "Cannot read absent.csv"),
        ("data.adapt.test=uneven logger=csv", "uneven.de has 2 lines but uneven.en has 1"),
        ("+experiment=opl data.batch_size=1 logger=csv", "data.batch_size must be"),
        ("ratings.higher_is_better=false logger=csv", "Check ratings.higher_is_better"),
        ("ratings.filter=rater ratings.threshold=1 logger=csv", "No rating passes"),
    ],
)
def test_bad_input_gets_one_line_before_any_training(hbfl, tmp_path, overrides, message):
    (tmp_path / "uneven.de").write_text("a\nb\n")
    (tmp_path / "uneven.en").write_text("a\n")
    homeless = {"HOME": str(tmp_path), "WANDB_API_KEY": "", "WANDB_ERROR_REPORTING": "false"}
    run = hbfl(
        "train", *overrides.split(), "cache_dir=cache", cwd=tmp_path, check=False, env=homeless
    )
    *progress, error = run.stderr.splitlines()
    assert run.code == 1 and error.startswith("Error: ") and message in error
    assert all(line.startswith(("Ratings:", "The rater filter", "Device:")) for line in progress)
    assert not (tmp_path / "cache" / "pretrain").exists()


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command):
    shown = subprocess.run(
        [sys.executable, "-m", "hbfl", command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert f"hbfl {command} " in shown.stdout
