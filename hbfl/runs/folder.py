"""A run folder belongs to one job: one set of settings and one set of inputs."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from hbfl.io import UserError, provenance
from hbfl.io.writing import DRAFT, PROGRESS, write_text
from hbfl.runs.console import say
from hbfl.runs.ownership import written

FORMAT = 3
_WORK = {"policy.ckpt", "estimator.ckpt", PROGRESS, "sheets"}  # other settings never replace these


def claim(folder: Path, settings: Mapping[str, Any], overrides: Sequence[str] = ()) -> bool:
    """Record a job's settings, unless the folder holds the work of a different job.

    Returns False if the folder holds this job in an older format, whose record then stays.
    """
    record, given = folder / "settings.json", {"format": FORMAT, **settings}
    held = _read(record) if record.exists() else given
    older = stored_format(folder) < FORMAT
    difference = next(_differences(held, given, shared_only=older), None)
    # Keys and defaults change between formats, and the same command is the same job.
    if older and _typed(read_overrides(folder)) == _typed(overrides):
        return False
    if older and not (difference := difference or _newer_setting(held, overrides)):
        return False
    if difference and _WORK & written(folder):
        raise UserError(
            f"{folder} holds a run with other settings ({difference}). "
            "Choose another hydra.run.dir."
        )
    if difference:
        (folder / "results.json").unlink(missing_ok=True)  # or a failure would look like a success
    write_text(record, json.dumps(given, indent=2, ensure_ascii=False))
    return True


def stored_format(folder: Path) -> int:
    record = folder / "settings.json"
    return int(_read(record).get("format", 1)) if record.exists() else FORMAT


def read_overrides(folder: Path) -> list[str]:
    """The words of the command that made the folder."""
    return list(map(str, yaml.safe_load((folder / ".hydra/overrides.yaml").read_bytes()) or []))


def record_inputs(folder: Path) -> None:
    write_text(folder / "provenance.json", json.dumps(provenance.describe(), indent=2) + "\n")


def is_finished(folder: Path, cache: Path) -> bool:
    """Whether this very run is done. One that is under way is refused if its inputs changed."""
    if not (folder / "provenance.json").exists():
        return False
    changed = [
        name
        for name, digest in _read(folder / "provenance.json")["files"].items()
        if not Path(name).is_relative_to(cache) and provenance.has_changed(Path(name), digest)
    ]
    if changed and (folder / PROGRESS).exists():
        raise UserError(
            f"{changed[0]} has changed since the run in {folder} began, so that run cannot go on. "
            f"Choose another hydra.run.dir, or delete {folder / PROGRESS} to begin again."
        )
    if changed:
        say(f"{changed[0]} has changed since the last run in {folder}: running again.")
        return False
    return (folder / "results.json").exists()


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    """Keep what a job saves of its progress until it succeeds."""
    try:
        yield
    except UserError:
        with suppress(OSError):
            (folder / PROGRESS).rmdir()  # nothing was saved, so corrected settings may follow
        raise
    for pattern in "*.pt", "*.finished", f"{DRAFT}*":
        for path in (folder / PROGRESS).glob(pattern):
            path.unlink()
    with suppress(OSError):
        (folder / PROGRESS).rmdir()


def begin(folder: Path) -> None:
    """All inputs are read and checked, and the work starts."""
    (folder / "results.json").unlink(missing_ok=True)
    record_inputs(folder)
    (folder / PROGRESS).mkdir(exist_ok=True)


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise UserError(f"{path} is damaged. Choose another hydra.run.dir.") from error


def _newer_setting(held: Mapping[str, Any], overrides: Sequence[str]) -> str | None:
    """A setting of the ratings that the record could not have, as its format lacked the key."""
    keys = (word.lstrip("+").partition("=")[0].split(".") for word in overrides)
    newer = (key for key in keys if key[0] == "ratings" and key[1] not in held.get("ratings", key))
    return next((f"{'.'.join(key)} was not set" for key in newer), None)


def _typed(overrides: Sequence[str]) -> set[str]:
    return {word for word in overrides if not word.startswith("hydra")}


def _differences(held: Any, given: Any, shared_only: bool, key: str = "") -> Iterator[str]:
    if isinstance(held, dict) and isinstance(given, dict):
        for name in given | held:
            if not shared_only or (name in held and name in given):
                values = held.get(name), given.get(name)
                yield from _differences(*values, shared_only, f"{key}.{name}")
    elif held != given:
        yield f"{key[1:]} was {json.dumps(held)}"
