"""Can I trust these ratings? The paper's Tables 1 and 2 and Figure 1, with advice."""

from pathlib import Path

from hbfl.pipeline.command import run_command, tracked_run
from hbfl.pipeline.settings import ReliabilitySettings
from hbfl.reporting.terminal import show_files


def job(settings: ReliabilitySettings, folder: Path) -> None:
    # Late, so that --help and bad settings are quick.
    from hbfl.pipeline.inputs import Inputs
    from hbfl.pipeline.reliability import assess

    with tracked_run(folder, settings.logger, settings) as run:
        files = assess(settings, run, Inputs(settings), settings.bootstrap)
    show_files(folder, [*files, "results.json", "wandb"])


def main() -> None:
    run_command("reliability", ReliabilitySettings, job)


if __name__ == "__main__":
    main()
