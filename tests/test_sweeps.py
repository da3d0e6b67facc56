"""Sweeps and their reports, through the real command line."""

import json
import subprocess
import sys

import pandas as pd
from test_reliability_command import Page


def test_a_sweep_shares_its_stages_and_leaves_one_wandb_run_per_job(hbfl, tmp_path):
    quick = [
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
    run = hbfl("train", "-m", "+sweep=table3", *quick)
    jobs = [json.loads((run.folder / str(job) / "results.json").read_text()) for job in range(4)]
    assert [job["ratings/raters"] for job in jobs] == [16, 16, 14, 14]
    assert ["filter/threshold" in job for job in jobs] == [False, True, False, True]
    assert run.stderr.count("synthetic items") == 4
    assert len(list(cache_dir.glob("hypotheses/*/"))) == 1


def test_a_learning_curve_encodes_its_texts_once(hbfl, own_files, tmp_path):
    curve = ["-m", "+sweep=learning_curve", "ratings.feedback=cardinal", "estimator.items=20,80"]
    run = hbfl("train", *curve, "ratings.filter=none,item", *own_files, "cache_dir=c", cwd=tmp_path)
    files = sorted(run.folder.glob("[0-9]/results.json"))
    assert {json.loads(file.read_text())["estimator/train_items"] for file in files} <= {
        17,
        18,
        69,
        70,
        71,
    }
    # The rated texts, the damage to train against, and the audit's two kinds of text.
    assert len(files) == 4 and len(list(tmp_path.glob("c/features/*/"))) == 4


def test_one_command_makes_the_papers_tables_and_figure(hbfl, demo):
    files = [f"ratings.{kind}={demo}/{kind}.csv" for kind in ("cardinal", "pairwise")]
    run = hbfl("train", "+sweep=paper", *files, "trainer.max_steps=4", "logger=csv")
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


def test_a_report_averages_seeds_and_names_failed_jobs(hbfl, own_files, tmp_path):
    swept = ["-m", "seed=1,2", "learner.k=1,2", "ratings.path=null", "reward=chrf"]
    run = hbfl("train", *own_files, *swept, "data.adapt.train=dev", cwd=tmp_path, check=False)
    assert run.code == 1 and run.stderr.count("learner.k must be at least 2") == 2
    report = hbfl("report", f"runs={run.folder}", "logger=csv")
    assert (report.results["runs"], report.results["failed"]) == (2, 2)
    files = run.folder.glob("[0-9]/results.json")
    scores = pd.Series(json.loads(file.read_text())["test/chrf"] for file in files)
    assert f"{scores.mean():.2f} ± {scores.std():.2f}" in (report.folder / "tables.md").read_text()
    assert "Failed or unfinished: learner.k=1" in Page(report.folder / "report.html").text
