"""Which files of a run folder are hbfl's. The folder may be one that the user works in."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from os.path import lexists
from pathlib import Path

from filelock import FileLock, Timeout

from hbfl.io import UserError
from hbfl.io.provenance import digest_path
from hbfl.io.writing import DRAFT, remove, write_text

_MANIFEST = ".hbfl-files.json"
_EDITED = {"model", "adapter", "label_studio"}  # folders whose files users edit
# By name, a file's digest as hbfl left it. None for a folder, and while a job is writing.
Manifest = dict[str, str | None]


def refuse_foreign(folder: Path, names: Collection[str]) -> None:
    """Stop if writing `names` would replace anything that hbfl did not write."""
    manifest = _read_manifest(folder, names)
    faults = {name: "was not written by hbfl" for name in names if name not in manifest}
    for name, digest in manifest.items():
        if digest and name.partition("/")[0] in names and digest != digest_path(folder / name):
            faults[name] = "has been changed since hbfl wrote it"
    for name in filter(lambda name: lexists(folder / name), faults):
        raise UserError(
            f"{folder / name} {faults[name]}, and this command would write there. "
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
        before = _read_manifest(folder, names).items()
        manifest = {name: digest for name, digest in before if name.partition("/")[0] not in names}
        _write_manifest(folder, manifest := manifest | dict.fromkeys(names))
        try:
            yield
        finally:
            inner = [file for name in _EDITED & set(names) for file in folder.glob(f"{name}/*")]
            for file in filter(Path.is_file, [*map(folder.joinpath, names), *inner]):
                manifest[file.relative_to(folder).as_posix()] = digest_path(file)
            manifest = {name: d for name, d in manifest.items() if (folder / name).exists()}
            with suppress(UserError):  # a full disk must not hide the job's own error
                _write_manifest(folder, manifest)


def written(folder: Path) -> set[str]:
    """The names in a held folder that are hbfl's and exist."""
    return {name for name in _read_manifest(folder, ()) if (folder / name).exists()}


def _read_manifest(folder: Path, names: Collection[str]) -> Manifest:
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads((folder / _MANIFEST).read_bytes()))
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
