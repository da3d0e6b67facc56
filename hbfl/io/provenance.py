"""What a run was made from: the versions of its packages and the content of its inputs."""

import hashlib
import platform
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import metadata
from pathlib import Path

# Inside `recording`: the digests of the `files` read, and the commits of the hub `models`.
_record: ContextVar[dict[str, dict[str, str | None]]] = ContextVar("provenance")


@contextmanager
def recording() -> Iterator[None]:
    token = _record.set({"files": {}, "models": {}})
    try:
        yield
    finally:
        _record.reset(token)


def digest_texts(texts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(text.encode() + b"\xff")  # never part of UTF-8, so texts cannot run together
    return digest.hexdigest()


def digest_path(path: Path) -> str | None:
    """SHA-256 of a file, or of the names in a folder. None if there is neither."""
    if path.is_dir():
        return digest_texts(sorted(file.name for file in path.glob("[!.~]*")))
    if not path.is_file():
        return None
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def has_changed(path: Path, digest: str | None) -> bool:
    """A pipe may hold anything the next time."""
    return path.is_fifo() or digest_path(path) != digest


def note(path: Path) -> None:
    """Record an input. One that is absent counts too, as it may appear later."""
    if (record := _record.get(None)) and str(path) not in record["files"]:
        record["files"][str(path)] = digest_path(path)


def note_model(name: str, commit: str) -> None:
    if record := _record.get(None):
        record["models"][name] = commit


def digest_file(path: Path) -> str:
    """The digest of an input, which is recorded too."""
    digest = digest_path(path)
    if record := _record.get(None):
        record["files"][str(path)] = digest
    return str(digest)


def describe() -> dict[str, object]:
    needs = [line for line in metadata.requires("hbfl") or [] if "extra ==" not in line]
    names = ["hbfl", *(re.split(r"[^\w.-]", line)[0] for line in needs)]
    return {
        "python": platform.python_version(),
        "platform": platform.platform(),
        "packages": {name: metadata.version(name) for name in names},
        **_record.get(),
    }
