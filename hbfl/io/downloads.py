"""Fetching a pinned file."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import pooch

from hbfl.io.errors import UserError

_postponing: ContextVar[bool] = ContextVar("postponing", default=False)


class Postponed(Exception):
    """The address of a file that would have been downloaded."""


@contextmanager
def postponed() -> Iterator[None]:
    """Inside, a file that is not on disk raises `Postponed`."""
    token = _postponing.set(True)
    try:
        yield
    finally:
        _postponing.reset(token)


class Remote(NamedTuple):
    url: str
    checksum: str | None  # "sha256:..." or "md5:..."; None if the caller checks the content

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def fetch(
    remote: Remote, folder: Path, alternative: str = "set data.root to a folder of corpora"
) -> Path:
    """The file in `folder`, downloaded unless it is already there with the right checksum."""
    path = folder / remote.name
    if _postponing.get() and not path.exists():
        raise Postponed(remote.url)
    try:
        pooch.retrieve(remote.url, remote.checksum, remote.name, folder, progressbar=True)
    except (OSError, ValueError) as error:
        reason = "its checksum is wrong" if isinstance(error, ValueError) else type(error).__name__
        raise UserError(
            f"Cannot download {remote.url} ({reason}). Fetch it yourself and save it as {path}"
            + (f" ({remote.checksum})" if remote.checksum else "")
            + f", or {alternative}."
        ) from error
    return path
