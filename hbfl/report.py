"""Turn a run or a sweep into one page, with Markdown and LaTeX tables."""

from pathlib import Path

from hbfl.pipeline.command import run_command, tracked_run
from hbfl.pipeline.settings import ReportSettings


def job(settings: ReportSettings, folder: Path) -> None:
    from hbfl.pipeline.report import report  # late, so that --help and bad settings are quick

    with tracked_run(folder, settings.logger, settings) as run:
        report(settings.runs, run)


def main() -> None:
    run_command("report", ReportSettings, job)


if __name__ == "__main__":
    main()
