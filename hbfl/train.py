"""Fit a reward estimator to ratings, adapt a translation model with it, and test the result."""

from pathlib import Path

from hbfl import report
from hbfl.pipeline.command import holding, run_command, tracked_run
from hbfl.pipeline.defaults import follow_inputs
from hbfl.pipeline.settings import LoggerSettings, ReportSettings, TrainSettings
from hbfl.reporting.terminal import show_files, show_training
from hbfl.runs.console import say
from hbfl.runs.errors import UserError
from hbfl.runs.folder import is_finished, resumable
from hbfl.runs.run import read_results

_FILES = [
    "policy.ckpt",
    "model",
    "estimator.ckpt",
    "test.hyp",
    "baseline.hyp",
    "calibration.png",
    "report.html",
    "results.json",
    "wandb",
    "metrics.csv",
]


def job(settings: TrainSettings, folder: Path) -> None:
    if is_finished(folder, settings.cache_dir):
        say(f"The run in {folder} has finished already. To repeat it, choose another folder.")
    else:
        from hbfl.pipeline.training import train  # late, so that bad settings skip torch

        with resumable(folder), tracked_run(folder, settings.logger, settings) as run:
            train(settings, run)
    show_training(results := read_results(folder))
    show_files(folder, [name for name in _FILES if name in settings.outputs])
    if error := results.get("export_error"):
        raise UserError(f"{error} Use policy.ckpt with hbfl translate.")


def report_sweep(logger: LoggerSettings, folder: Path) -> None:
    if any(folder.glob("*/train.log")):
        settings = ReportSettings(runs=folder, logger=logger)
        with holding(folder / "report", "report", settings):
            report.job(settings, folder / "report")


def main() -> None:
    run_command("train", TrainSettings, job, report_sweep, True, follow_inputs)


if __name__ == "__main__":
    main()
