"""What the terminal shows while a command runs. It goes to stderr; results go to stdout."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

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


def progress_bar() -> Progress:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def track(items: Sequence[T], title: str) -> Iterator[T]:
    """Iterate under a progress bar, unless there is only one item to wait for."""
    with progress_bar() if len(items) > 1 else nullcontext() as bar:
        yield from bar.track(items, description=title) if bar else items
