"""What the terminal shows while a command runs. It goes to stderr; results go to stdout."""

import logging
import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, SpinnerColumn

_SILENCE = 30  # seconds

# Markup is off because messages quote users' text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
_log = logging.getLogger("hbfl")
_log.addHandler(logging.NullHandler())


def printable(text: str) -> str:
    """Control characters spelled out, so that users' text cannot steer the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda c: f"\\x{ord(c[0]):02x}", text)


def say(message: str) -> None:
    """Tell the user, and keep the line in the run's log."""
    _log.info(message := printable(message))
    console.print(message)


def warn(message: str) -> None:
    _log.warning(message := printable(message))
    console.print(f"Warning: {message}", style="yellow")


@contextmanager
def silenced() -> Iterator[None]:
    before, console.quiet = console.quiet, True
    try:
        yield
    finally:
        console.quiet = before


def complain(message: str) -> None:
    console.print(printable(message), style="red")


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(1, seconds):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"


class Bar:
    """A progress bar with the time left. A log or a pipe gets a line now and then instead."""

    def __init__(self, title: str, total: float, done: int = 0) -> None:
        columns = SpinnerColumn(), *Progress.get_default_columns(), MofNCompleteColumn()
        self.bar = Progress(
            *columns,
            console=console,
            transient=True,
            disable=not console.is_terminal,
            speed_estimate_period=600,  # longer than any one step
        )
        self.task = self.bar.add_task(title, total=total, completed=done)
        self.title, self.total, self.first = title, total, done
        self.began = self.spoke = time.monotonic()
        self.bar.start()

    def update(self, done: int, note: str = "") -> None:
        self.bar.update(self.task, completed=done, description=f"{self.title}  {note}")
        now = time.monotonic()
        if not console.is_terminal and now - self.spoke > _SILENCE and done < self.total < math.inf:
            left = (now - self.began) * (self.total - done) / max(1, done - self.first)
            console.print(f"  {self.title}: {done / self.total:.0%}, about {duration(left)} left")
            self.spoke = now

    def close(self) -> None:
        if console.is_terminal:
            self.bar.stop()


def track[T](items: Sequence[T], title: str) -> Iterator[T]:
    """Iterate under a progress bar, unless there is only one item to wait for."""
    if len(items) < 2:
        yield from items
        return
    with closing(Bar(title, len(items))) as bar:
        for done, item in enumerate(items, 1):
            yield item
            bar.update(done)


def interleaved[T](items: Sequence[T]) -> list[T]:
    """Work that is sorted by size, spread evenly, so that the time left is right from the start."""
    golden = (5**0.5 - 1) / 2
    return [items[n] for n in sorted(range(len(items)), key=lambda n: n * golden % 1)]
