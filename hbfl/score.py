"""Add an estimator's reward to a table of translations."""

from pathlib import Path

from hbfl.pipeline.command import run_command
from hbfl.pipeline.settings import ScoreSettings
from hbfl.runs.run import write_results


def job(settings: ScoreSettings, folder: Path) -> None:
    from hbfl.pipeline.score import score  # late, so that --help and bad settings are quick

    write_results(folder, score(settings))


def main() -> None:
    run_command("score", ScoreSettings, job)


if __name__ == "__main__":
    main()
