"""Fit a reward estimator to ratings, adapt a translation model with it, and test the result."""

from pathlib import Path

from hbfl.cli.command import Command, tracked_run
from hbfl.cli.defaults import follow_inputs
from hbfl.io import UserError
from hbfl.pipeline.settings.train import TrainSettings
from hbfl.reporting.terminal import show_files, show_training
from hbfl.runs import Run, read_results, say
from hbfl.runs.folder import begin, is_finished, resumable

_FILES = ["policy.ckpt", "model", "estimator.ckpt", "test.hyp", "baseline.hyp", "calibration.png"]
_FILES += ["report.html", "results.json", "wandb", "metrics.csv"]


def job(settings: TrainSettings, folder: Path) -> None:
    if is_finished(folder, settings.cache_dir):
        say(f"The run in {folder} has finished already. To repeat it, choose another folder.")
    else:
        with resumable(folder), tracked_run(folder, settings) as run:
            _train(settings, run)
    show_training(results := read_results(folder))
    show_files(folder, [name for name in _FILES if name in settings.outputs])
    if error := results.get("export_error"):
        raise UserError(f"{error} Use policy.ckpt with hbfl translate.")


def _train(settings: TrainSettings, run: Run) -> None:
    if settings.stage == "reliability":
        from hbfl.cli.reliability import assess

        assess(settings, run)
        begin(run.folder)
    else:
        from hbfl.pipeline.experiment import run_experiment  # late, so that bad settings skip torch

        run_experiment(settings, run)


COMMAND = Command(TrainSettings, job, complete=follow_inputs, records_inputs=True)
