"""What the terminal shows while a command runs. It goes to stderr; results go to stdout."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol, TypeVar

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TextColumn,
    TimeRemainingColumn,
)

T = TypeVar("T")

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


def complain(message: str) -> None:
    console.print(printable(message), style="red")


class Advance(Protocol):
    def __call__(self, status: str = "") -> None: ...


@contextmanager
def progress_bar(title: str, total: float) -> Iterator[Advance]:
    """Show a bar, and yield the function that moves it one step."""
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as progress:
        task = progress.add_task(title, total=total, status="")
        yield lambda status="": progress.update(task, advance=1, status=status)


def track(items: Sequence[T], title: str) -> Iterator[T]:
    """Iterate under a progress bar, unless there is only one item to wait for."""
    if len(items) < 2:
        yield from items
        return
    with progress_bar(title, len(items)) as advance:
        for item in items:
            yield item
            advance()
