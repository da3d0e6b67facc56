"""Sweeps and their reports, through the real command line."""

import json
import os
import re
import signal
import subprocess
import sys

import pandas as pd
import pytest
from launch import SMALL
from test_reliability_command import Page

from hbfl.reporting.runs import StoredRun
from hbfl.reporting.summary import agreement_table, distinct_agreements


def test_a_sweep_shares_its_stages_and_leaves_one_wandb_run_per_job(hbfl, tmp_path):
    quick = [
        *SMALL,
        "pretrain.trainer.max_epochs=1",
        "estimator.trainer.max_epochs=1",
        "trainer.max_steps=2",
    ]
    sweep = ["-m", "+experiment=rl_pairwise", "learner.temperature=0.25,0.5,1.0"]
    run = hbfl("train", *sweep, *quick, f"cache_dir={tmp_path}")
    assert run.stderr.count("Pre-training the policy") == 1
    assert run.stderr.count("Fitting the reward estimator") == 1
    assert len(list(tmp_path.glob("baseline/*/"))) == 1
    assert list(run.folder.glob("report/wandb/*/files/media/images/learner.temperature*.png"))
    for job, temperature in enumerate([0.25, 0.5, 1.0]):
        (folder,) = (run.folder / str(job) / "wandb").glob("offline-run-*")
        command = [sys.executable, "-m", "wandb", "leet", "summary", folder]
        run_summary = json.loads(subprocess.check_output(command))
        results = json.loads((run.folder / str(job) / "results.json").read_text())
        assert run_summary["history_keys"]["test/chrf"]["last"] == results["test/chrf"]
        assert run_summary["config"]["learner"]["temperature"] == temperature
        assert run_summary["exit_code"] == 0
        assert list(folder.rglob("translations*.table.json"))


def test_table_3_is_one_sweep_on_one_set_of_hypotheses(hbfl, cache_dir):
    quick = ["estimator.auxiliary.sources=50", "estimator.trainer.max_epochs=1", "logger=csv"]
    run = hbfl("train", "-m", "+sweep=table3", *quick, *SMALL[4:])
    jobs = [json.loads((run.folder / str(job) / "results.json").read_text()) for job in range(4)]
    assert [job["ratings/raters"] for job in jobs] == [16, 16, 14, 14]
    assert ["filter/threshold" in job for job in jobs] == [False, True, False, True]
    assert run.stderr.count("synthetic items") == 4
    assert len(list(cache_dir.glob("hypotheses/*/"))) == 1


def test_a_learning_curve_encodes_its_texts_once(hbfl, own_files, tmp_path):
    curve = ["-m", "+sweep=learning_curve", "ratings.feedback=cardinal", "estimator.items=20,80"]
    run = hbfl("train", *curve, "ratings.filter=none,item", *own_files, "cache_dir=c", cwd=tmp_path)
    files = sorted(run.folder.glob("[0-9]/results.json"))
    sizes = {json.loads(file.read_text())["estimator/train_items"] for file in files}
    assert sizes <= {17, 18, 69, 70, 71}
    # The rated texts, the damage to train against, and the audit's two kinds of text.
    assert len(files) == 4 and len(list(tmp_path.glob("c/features/*/"))) == 4


def test_one_command_makes_the_papers_tables_and_figure(hbfl, demo):
    files = [f"ratings.{kind}={demo}/{kind}.csv" for kind in ("cardinal", "pairwise")]
    quick = ["bootstrap=20", "pretrain.trainer.max_epochs=1", "trainer.max_steps=2"]
    quick += ["estimator.trainer.max_epochs=1"]
    run = hbfl("train", "+sweep=paper", *files, *SMALL, *quick, "logger=csv")
    report = run.folder / "report"
    tables = {path.stem: pd.read_csv(path) for path in report.glob("tables/*.csv")}
    assert {name: len(table) for name, table in tables.items()} == {
        "agreement": 5,
        "estimators": 4,
        "translation": 5,
    }
    page = Page(report / "report.html")
    assert {link[:22] for link in page.links} == {"data:image/png;base64,"}
    assert len(page.links) == 3 and "Simulated" in page.text
    assert r"rl\_cardinal" in (report / "tables.tex").read_text()


def test_seeds_that_disagree_each_keep_their_agreement_table(tmp_path):
    jobs = [StoredRun(tmp_path / str(seed), {}, {}) for seed in range(3)]
    for job, alpha in zip(jobs, ["0.1", "0.2", "0.1"], strict=True):
        (job.folder / "tables").mkdir(parents=True)
        (job.folder / "tables" / "agreement.csv").write_text(f"Alpha\n{alpha}\n")
    assert agreement_table(distinct_agreements(jobs))["Alpha"].tolist() == ["0.1", "0.2"]


def test_a_report_averages_seeds_and_names_failed_jobs(hbfl, own_files, tmp_path):
    swept = ["-m", "seed=1,2", "learner.k=1,2", "ratings.path=null", "reward=chrf"]
    run = hbfl("train", *own_files, *swept, "data.adapt.train=dev", cwd=tmp_path, check=False)
    assert run.code == 1 and run.stderr.count("failed: This learner compares") == 2
    assert "This learner compares" in (run.folder / "0" / "train.log").read_text()
    report = hbfl("report", f"runs={run.folder}", "logger=csv")
    assert (report.results["runs"], report.results["failed"]) == (2, 2)
    files = run.folder.glob("[0-9]/results.json")
    scores = pd.Series(json.loads(file.read_text())["test/chrf"] for file in files)
    assert f"{scores.mean():.2f} ± {scores.std():.2f}" in (report.folder / "tables.md").read_text()
    assert "Failed or unfinished: learner.k=1" in Page(report.folder / "report.html").text


@pytest.mark.parametrize(
    "launcher", ["joblib", pytest.param("submitit_local", marks=pytest.mark.long)]
)
def test_parallel_jobs_outlive_a_failed_one(hbfl, own_files, tmp_path, launcher):
    job = ["-m", *own_files, "learner.k=1,2,3", "logger=wandb", "cache_dir=cache"]
    job += [f"hydra/launcher={launcher}", *["hydra.launcher.n_jobs=2"] * (launcher == "joblib")]
    run = hbfl("train", *job, cwd=tmp_path, check=False)
    assert run.code == 1 and re.search("Error: Not all jobs.*must be at least 2", run.stderr)
    logs = "".join(log.read_text() for log in run.folder.glob("*/train.log"))
    assert logs.count("Fitting the reward estimator") == 1
    report = json.loads((run.folder / "report" / "results.json").read_text())
    assert (report["runs"], report["failed"]) == (2, 1)
    (failed,) = run.folder.glob("0/wandb/offline-run-*")
    summary = subprocess.check_output([sys.executable, "-m", "wandb", "leet", "summary", failed])
    assert json.loads(summary)["exit_code"] == 1


def test_the_slurm_preset_submits_an_array_that_asks_for_gpus(hbfl, tmp_path):
    for name, body in ("sbatch", 'cp "$1" submitted; exit 1'), ("srun", ""):
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    hbfl("train", "+sweep=seeds", "hydra/launcher=slurm", cwd=tmp_path, env=env, check=False)
    script = (tmp_path / "submitted").read_text()
    assert "--array=0-2" in script and "--gpus-per-node=1" in script and "--time=720" in script


def test_waiting_jobs_take_over_from_a_killed_one(hbfl, tmp_path):
    quick = [*SMALL, "estimator.trainer.max_epochs=1", "logger=csv"]
    job = [
        "train",
        "+experiment=rl_pairwise",
        *quick,
        "trainer.max_steps=1",
        f"cache_dir={tmp_path}",
    ]
    first = hbfl(*job, wait=False)
    first.wait_for("step    75")
    os.kill(first.process.pid, signal.SIGSTOP)
    others = [hbfl(*job, f"learner.k={k}", wait=False) for k in (2, 3, 4)]
    for other in others:
        other.wait_for("Waiting for another job")
    first.stop(signal.SIGKILL)
    assert [other.wait().code for other in others] == [0, 0, 0]
    log = "".join(other.stderr for other in others)
    for once in "Pre-training the policy", "Resuming after step", "Fitting the reward estimator":
        assert log.count(once) == 1
    assert len({other.results["baseline/bleu"] for other in others}) == 1
