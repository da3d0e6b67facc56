"""What `train` would do. It checks the inputs, trains nothing, and leaves the run folder alone."""

from pathlib import Path

from hbfl.io.downloads import Postponed, postponed
from hbfl.pipeline.experiment import plan_experiment
from hbfl.pipeline.inputs import Inputs
from hbfl.pipeline.settings.train import TrainSettings
from hbfl.reporting.terminal import show_line, show_table
from hbfl.runs import Run, Tracker
from hbfl.runs.console import duration


def dry_run(settings: TrainSettings, folder: Path) -> None:
    try:
        with postponed():
            if settings.stage == "reliability":
                for ratings in Inputs(settings).all_ratings():
                    show_line(f"The inputs are in order: {ratings.describe()}.")
                return
            job, _ = plan_experiment(settings, Run(folder, Tracker()))
    except Postponed as download:
        show_line(f"The run first downloads {download}, without which it cannot be checked.")
        return
    steps = job.plan.steps
    seconds = [0 if step.cached else step.seconds() for step in steps]
    rows = [
        [f"{number}. {step.title}", "cached" if step.cached else duration(time)]
        for number, (step, time) in enumerate(zip(steps, seconds, strict=True), 1)
    ]
    show_line("The inputs are in order. This dry run has trained nothing.")
    show_table(["Stage", "Rough time"], [*rows, ["in all", duration(sum(seconds))]])
    fits = any(step.title == "reward estimator" and not step.cached for step in steps)
    sizes = [f"{n} ({size / 1e9:.1f} GB)" for n, size in job.forecast.downloads(fits).items()]
    show_line(f"Downloads: {', '.join(sizes) or 'none'}.")
