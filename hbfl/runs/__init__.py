"""Run folders, the stage cache, tracking and the console. Never imports torch."""

from hbfl.runs.console import say, track, warn
from hbfl.runs.run import Run, read_results, write_results
from hbfl.runs.tracking import Results, Tracker

__all__ = ["Run", "read_results", "say", "track", "warn", "write_results"]
__all__ += ["Results", "Tracker"]
