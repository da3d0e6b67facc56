"""A run folder belongs to one job: one set of settings, one set of inputs, one process."""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hbfl.runs import provenance
from hbfl.runs.console import say
from hbfl.runs.errors import UserError
from hbfl.runs.files import DRAFT, PROGRESS, remove, write_text

_WORK = ["*.ckpt", PROGRESS, "sheets"]  # what other settings must never replace


def claim(folder: Path, settings: Mapping[str, Any]) -> None:
    """Record a job's settings, unless the folder holds the work of a different job."""
    record = folder / "settings.json"
    held, given = _in_use(_read(record) if record.exists() else settings), _in_use(settings)
    if held != given:
        if any(path for pattern in _WORK for path in folder.glob(pattern)):
            raise UserError(
                f"{folder} holds a run with other settings ({_difference(held, given)}). "
                "Choose another hydra.run.dir, or delete that folder."
            )
        (folder / "results.json").unlink(missing_ok=True)  # or a failure would look like a success
    write_text(record, json.dumps(settings, indent=2, ensure_ascii=False))
    provenance.files.clear()
    provenance.models.clear()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Keep other jobs out of the folder, and clear away the drafts of one that was killed."""
    try:
        held = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise UserError(f"Another job is running in {folder}.") from error
    with held:
        for draft in folder.glob(f"{DRAFT}*"):
            remove(draft)
        yield


def record_inputs(folder: Path) -> None:
    write_text(folder / "provenance.json", json.dumps(provenance.describe(), indent=2) + "\n")


def is_finished(folder: Path, cache: Path) -> bool:
    """Whether this very run is done. One that is under way is refused if its inputs changed."""
    if not (folder / "provenance.json").exists():
        return False
    changed = [
        name
        for name, digest in _read(folder / "provenance.json")["files"].items()
        if not Path(name).is_relative_to(cache) and provenance.digest_path(Path(name)) != digest
    ]
    if changed and (folder / PROGRESS).exists():
        raise UserError(
            f"{changed[0]} has changed since the run in {folder} began, so that run cannot go on. "
            f"Choose another hydra.run.dir, or delete {folder / PROGRESS} to begin again."
        )
    if changed:
        say(f"{changed[0]} has changed since the last run in {folder}: running again.")
        return False
    return (folder / "results.json").exists() and not (folder / PROGRESS).exists()


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Keep what a job saves of its progress until it succeeds."""
    try:
        yield
    except UserError:
        with suppress(OSError):
            (folder / PROGRESS).rmdir()  # nothing was saved, so corrected settings may follow
        raise
    shutil.rmtree(folder / PROGRESS, ignore_errors=True)


def begin(folder: Path) -> None:
    """All inputs are read and checked, and the work starts."""
    (folder / "results.json").unlink(missing_ok=True)
    record_inputs(folder)
    (folder / PROGRESS).mkdir(exist_ok=True)


def _in_use(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without the stages that are switched off, which a stored run may never have known of."""
    return {
        name: section
        for name, section in settings.items()
        if not isinstance(section, dict) or section.get("enabled", True)
    }


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged. Choose another hydra.run.dir.") from error


def _difference(held: Any, given: Any, key: str = "") -> str:
    if not (isinstance(held, dict) and isinstance(given, dict)):
        return f"{key[1:]} was {json.dumps(held)}"
    name = next((n for n in {**given, **held} if held.get(n) != given.get(n)), "")
    return _difference(held.get(name), given.get(name), f"{key}.{name}")
