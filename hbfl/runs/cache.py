"""The stage cache: work is stored under a key made of its settings and its inputs' content."""

import json
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from hbfl.io import UserError, digest_texts
from hbfl.io.writing import DRAFT, PROGRESS, atomic, remove, write_text
from hbfl.runs.console import say

# Raise this when a change alters what a stage computes, or how its key is made.
STAGE_VERSION = 4
_SIZES = "sizes.json"
_NAME = "[0-9a-f]" * 16


class Entry(NamedTuple):
    folder: Path
    size: int  # in bytes
    idle_days: float


@dataclass(frozen=True)
class StageCache:
    root: Path

    def fetch(self, stage: str, key: Mapping[str, object], compute: Callable[[Path], None]) -> Path:
        """The folder that `compute` fills for this key. Parallel jobs wait for the first one.

        An interrupted `compute` finds again what it saved in the subfolder `PROGRESS`.
        """
        folder, recipe = self._locate(stage, key)
        if not _is_whole(folder):  # without a lock, so that a read-only cache serves too
            self._compute(folder, recipe, compute)
        with suppress(OSError):
            folder.touch()
        return folder

    def holds(self, stage: str, key: Mapping[str, object]) -> bool:
        return _is_whole(self._locate(stage, key)[0])

    def _locate(self, stage: str, key: Mapping[str, object]) -> tuple[Path, str]:
        recipe = json.dumps({"version": STAGE_VERSION, **key}, sort_keys=True, indent=2)
        return self.root / stage / digest_texts([recipe])[:16], recipe

    def _compute(self, folder: Path, recipe: str, compute: Callable[[Path], None]) -> None:
        stage, draft = folder.parent.name, folder.with_suffix(".partial")
        try:
            folder.parent.mkdir(parents=True, exist_ok=True)
            lock = _acquire(_lock(folder), stage)
        except OSError as error:
            raise UserError(
                f"The cache {self.root} lacks a {stage} stage, and cannot be written "
                f"({error.strerror}). Choose another cache_dir."
            ) from error
        with lock:
            if _is_whole(folder):
                return
            if folder.exists():
                say(f"The cached stage {folder} is damaged: computing it again.")
                remove(folder)
            (draft / PROGRESS).mkdir(parents=True, exist_ok=True)
            for path in set(draft.iterdir()) - {draft / PROGRESS}:
                remove(path)
            compute(draft)
            write_text(draft / "key.json", recipe)
            write_text(draft / _SIZES, json.dumps(_sizes(draft)))
            draft.rename(folder)
            shutil.rmtree(folder / PROGRESS, ignore_errors=True)

    def array(
        self, stage: str, key: Mapping[str, object], compute: Callable[[Path], NDArray[Any]]
    ) -> NDArray[Any]:
        def store(folder: Path) -> None:
            values = compute(folder)
            with atomic(folder / "values.npy") as draft:
                np.save(draft, values)

        return np.asarray(np.load(self.fetch(stage, key, store) / "values.npy"))

    def entries(self) -> list[Entry]:
        """Finished and unfinished stages. Nothing else under the root is ours to list or prune."""
        folders = [key.parent for key in self.root.glob(f"*/{_NAME}/key.json")]
        folders += [*self.root.glob(f"*/{_NAME}.partial"), *self.root.glob(f"*/{DRAFT}{_NAME}")]
        return [
            Entry(
                folder,
                sum(file.stat().st_size for file in folder.rglob("*") if file.is_file()),
                max(0, time.time() - folder.stat().st_mtime) / 86_400,
            )
            for folder in sorted(folders)
        ]

    def prune(self, entry: Entry) -> bool:
        """Delete an entry, unless a job is computing it."""
        try:
            with _lock(entry.folder).acquire(timeout=0):
                # Renamed first, so that half an entry is never served.
                doomed = entry.folder.with_name(DRAFT + entry.folder.stem[-16:])
                shutil.rmtree(entry.folder.replace(doomed))
        except Timeout:
            return False
        return True


def _sizes(folder: Path) -> dict[str, int]:
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {f.as_posix(): (folder / f).stat().st_size for f in files if f.parts[0] != PROGRESS}


def _is_whole(folder: Path) -> bool:
    """Whether the entry exists, with no file lost or cut short since it was stored."""
    try:
        stored: dict[str, int] = json.loads((folder / _SIZES).read_bytes())
        return stored.items() <= _sizes(folder).items()
    except OSError, ValueError:
        return False


def _lock(folder: Path) -> FileLock:
    """The system releases it when its holder dies."""
    return FileLock(folder.with_suffix(".lock"))


def _acquire(lock: FileLock, stage: str) -> AbstractContextManager[object]:
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another job that is computing the same {stage} stage.")
        return lock.acquire()
