"""Which files of a run folder are hbfl's. The folder may be one that the user works in."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hbfl.runs.errors import UserError
from hbfl.runs.provenance import digest_path
from hbfl.runs.writing import DRAFT, remove, write_text

_MANIFEST = ".hbfl-files.json"
# By name, a file's digest as hbfl left it. None for a folder, and while a job is writing.
Manifest = dict[str, str | None]


def refuse_foreign(folder: Path, names: Collection[str]) -> None:
    """Stop if writing `names` would replace anything that hbfl did not write."""
    manifest = _read_manifest(folder, names)
    for path in (folder / name for name in names):
        if not (path.exists() or path.is_symlink()):
            continue
        if path.name not in manifest:
            problem = "was not written by hbfl"
        elif manifest[path.name] not in (None, digest_path(path)):
            problem = "has been changed since hbfl wrote it"
        else:
            continue
        raise UserError(
            f"{path} {problem}, and this command would write there. "
            "Choose another hydra.run.dir (for a sweep, hydra.sweep.dir)."
        )


@contextmanager
def owning(folder: Path, names: Collection[str]) -> Iterator[None]:
    """Hold the folder for one job that writes `names`, and record which of them it leaves."""
    refuse_foreign(folder, names)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".hbfl-lock").acquire(timeout=0)
    except Timeout as error:
        raise UserError(f"Another job is running in {folder}.") from error
    with lock:
        for draft in folder.glob(f"{DRAFT}*"):  # of a job that was killed
            remove(draft)
        _write_manifest(folder, manifest := _read_manifest(folder, names) | dict.fromkeys(names))
        try:
            yield
        finally:
            files = [folder / name for name in names if (folder / name).is_file()]
            manifest |= {path.name: digest_path(path) for path in files}
            with suppress(UserError):  # a full disk must not hide the job's own error
                _write_manifest(
                    folder, {n: d for n, d in manifest.items() if (folder / n).exists()}
                )


def written(folder: Path) -> set[str]:
    """The names in a held folder that are hbfl's and exist."""
    return {name for name in _read_manifest(folder, ()) if (folder / name).exists()}


def _read_manifest(folder: Path, names: Collection[str]) -> Manifest:
    with suppress(OSError, ValueError):
        manifest: Manifest = json.loads((folder / _MANIFEST).read_bytes())
        return manifest
    return _migrate_format_1(folder, names)


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    write_text(folder / _MANIFEST, json.dumps(manifest, indent=2) + "\n")


def _migrate_format_1(folder: Path, names: Collection[str]) -> Manifest:
    """Such a folder has no manifest. Its log names the one command whose files it holds."""
    logs = [name for name in names if name.endswith(".log")]
    ours = all((folder / mark).exists() for mark in [".lock", ".hydra", "settings.json", *logs])
    with suppress(OSError, ValueError, TypeError):  # a sweep's report had only its results
        figures = set(json.loads((folder / "results.json").read_bytes()))
        ours = ours or (logs == ["report.log"] and figures == {"runs", "failed", "simulated"})
    return dict.fromkeys(names) if ours else {}
