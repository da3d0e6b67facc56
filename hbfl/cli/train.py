"""Fit a reward estimator to ratings, adapt a translation model with it, and test the result."""

from pathlib import Path

from hbfl.cli.command import Command, tracked_run
from hbfl.cli.defaults import follow_inputs
from hbfl.io import UserError, write_text
from hbfl.pipeline.settings.train import TrainSettings
from hbfl.reporting.terminal import show_files, show_training
from hbfl.reporting.verdict import verdict
from hbfl.runs import Run, read_results, say
from hbfl.runs.folder import begin, is_finished, resumable
lazy from hbfl.cli.dry_run import dry_run
lazy from hbfl.cli.reliability import assess
lazy from hbfl.pipeline.experiment import run_experiment
lazy from hbfl.reporting.run_page import run_page

_FILES = ["report.html", "policy.ckpt", "model", "adapter", "estimator.ckpt", "test.hyp"]
_FILES += [
    "baseline.hyp",
    "reranked.hyp",
    "calibration.png",
    "results.json",
    "wandb",
    "metrics.csv",
]


def job(settings: TrainSettings, folder: Path) -> None:
    if is_finished(folder, settings.cache_dir):
        say(f"The run in {folder} has finished already. To repeat it, choose another folder.")
    else:
        with resumable(folder), tracked_run(folder, settings) as run:
            _train(settings, run)
    show_training(results := read_results(folder))
    if results.get("stopped"):
        raise UserError(f"{results['verdict']} The audit is in {folder / 'report.html'}.")
    show_files(folder, [name for name in _FILES if name in settings.outputs])
    if error := results.get("export_error"):
        raise UserError(f"{error} Use policy.ckpt with hbfl translate.")


def _train(settings: TrainSettings, run: Run) -> None:
    if settings.stage == "reliability":
        assess(settings, run)
        begin(run.folder)
        return
    run_experiment(settings, run)
    run.results = {"verdict": verdict(settings.stage, run.results), **run.results}
    write_text(run.folder / "report.html", run_page(run.folder, run.results))


def _preview(settings: TrainSettings, folder: Path) -> bool:
    if settings.dry_run:
        dry_run(settings, folder)
    return settings.dry_run


COMMAND = Command(TrainSettings, job, follow_inputs, _preview, records_inputs=True)
