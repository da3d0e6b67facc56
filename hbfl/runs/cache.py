"""The stage cache: work is stored under a key made of its settings and its inputs' content."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout
from numpy.typing import NDArray

from hbfl.runs.console import say

# Raise this when a change makes stored stages differ from what the code would compute now.
STAGE_VERSION = 2


def digest_texts(texts: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for text in texts:
        digest.update(text.encode() + b"\xff")  # never part of UTF-8, so texts cannot run together
    return digest.hexdigest()


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class StageCache:
    root: Path

    def fetch(self, stage: str, key: Mapping[str, object], compute: Callable[[Path], None]) -> Path:
        """The folder that `compute` fills for this key. Parallel jobs wait for the first one."""
        recipe = json.dumps({"version": STAGE_VERSION, **key}, sort_keys=True, indent=2)
        folder = self.root / stage / digest_texts([recipe])[:16]
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _acquire(FileLock(folder.with_suffix(".lock")), stage):
            if not folder.exists():
                draft = folder.with_suffix(".partial")
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                compute(draft)
                (draft / "key.json").write_text(recipe, encoding="utf-8")
                draft.rename(folder)
        return folder

    def array(
        self, stage: str, key: Mapping[str, object], compute: Callable[[], NDArray[Any]]
    ) -> NDArray[Any]:
        folder = self.fetch(stage, key, lambda folder: np.save(folder / "values.npy", compute()))
        values: NDArray[Any] = np.load(folder / "values.npy")
        return values


def _acquire(lock: FileLock, stage: str) -> AbstractContextManager[object]:
    try:
        return lock.acquire(timeout=0)
    except Timeout:
        say(f"Waiting for another job that is computing the same {stage} stage.")
        return lock.acquire()
