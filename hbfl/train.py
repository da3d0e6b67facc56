"""Fit a reward estimator to ratings, adapt a translation model with it, and test the result."""

from pathlib import Path

from hbfl import report
from hbfl.pipeline.command import run_command, tracked_run
from hbfl.pipeline.settings import LoggerSettings, ReportSettings, TrainSettings
from hbfl.reporting.terminal import show_files, show_training
from hbfl.runs.console import say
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
]


def job(settings: TrainSettings, folder: Path) -> None:
    if is_finished(folder, settings.cache_dir):
        say(f"The run in {folder} has finished already. Delete that folder to repeat it.")
    else:
        from hbfl.pipeline.training import train  # late, so that bad settings skip torch

        with resumable(folder), tracked_run(folder, settings.logger, settings) as run:
            train(settings, run)
    show_training(read_results(folder))
    show_files(folder, [*_FILES, "wandb", "metrics.csv"])


def report_sweep(logger: LoggerSettings, folder: Path) -> None:
    if any(folder.glob("*/settings.json")):
        (folder / "report").mkdir(exist_ok=True)
        report.job(ReportSettings(runs=folder, logger=logger), folder / "report")


def main() -> None:
    run_command("train", TrainSettings, job, report_sweep, records_inputs=True)


if __name__ == "__main__":
    main()
