"""Fit a reward estimator to ratings, adapt a translation model with it, and test the result."""

from pathlib import Path

from hbfl import report
from hbfl.pipeline.command import run_command, tracked_run
from hbfl.pipeline.settings import ReportSettings, TrainSettings
from hbfl.reporting.terminal import show_files, show_training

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
    from hbfl.pipeline.training import train  # late, so that --help and bad settings skip torch

    with tracked_run(folder, settings.logger, settings) as run:
        train(settings, run)
    show_training(run.results)
    show_files(folder, [*_FILES, "wandb", "metrics.csv"])


def report_sweep(settings: TrainSettings, folder: Path) -> None:
    (folder / "report").mkdir(exist_ok=True)
    report.job(ReportSettings(runs=folder, logger=settings.logger), folder / "report")


def main() -> None:
    run_command("train", TrainSettings, job, report_sweep)


if __name__ == "__main__":
    main()
