"""One job: its folder, its tracker and its results."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from hbfl.io import write_text
from hbfl.runs.tracking import Results, Tracker


@dataclass
class Run:
    folder: Path
    tracker: Tracker
    results: Results = field(default_factory=dict)


@contextmanager
def open_run(folder: Path, tracker: Tracker) -> Iterator[Run]:
    """Write `results.json` if the job succeeds, and close the tracker however it ends."""
    run = Run(folder, tracker)
    failed = True
    try:
        yield run
        write_results(folder, run.results)
        failed = False
    finally:
        tracker.finish(run.results, failed)


def write_results(folder: Path, results: Results) -> None:
    """JSON has no NaN, so an undefined figure is written as null."""
    plain = {
        name: None if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in results.items()
    }
    write_text(folder / "results.json", json.dumps(plain, indent=2) + "\n")


def read_results(folder: Path) -> Results:
    results: Results = json.loads((folder / "results.json").read_text(encoding="utf-8"))
    return results
