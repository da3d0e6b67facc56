"""Writing files whole or not at all, and in place of nothing but their content."""

import errno
import gzip
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from hbfl.io.errors import UserError

DRAFT = ".hbfl-draft-"  # starts the name of whatever is not yet whole
PROGRESS = "progress"  # the folder in which unfinished work is saved
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")
_OTHER_ARCHIVES = {".bz2", ".xz", ".zst", ".zip", ".7z", ".tar", ".tgz"}


def one_line(text: str) -> str:
    return _LINE_BREAK.sub(" ", text)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    write_blocks(path, (f"{one_line(line)}\n".encode() for line in lines))


def write_text(path: Path, text: str) -> None:
    write_blocks(path, [text.encode()])


def write_bytes(path: Path, raw: bytes) -> None:
    write_blocks(path, [raw])


def write_blocks(path: Path, blocks: Iterable[bytes]) -> None:
    """Zipped if the name ends in .gz."""
    with atomic(path) as draft, draft.open("wb") as file:
        zipped = path.suffix.lower() == ".gz"
        with gzip.GzipFile(path.name, "wb", fileobj=file) if zipped else file as writer:
            writer.writelines(blocks)


def copy_file(source: Path, target: Path) -> None:
    with atomic(target) as draft:
        shutil.copyfile(source, draft)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft, whose content becomes that of `path` only once it is written in full.

    A link still leads there afterwards, a pipe stays a pipe, and permissions stay as they were.
    """
    folder = Path(gettempdir()) if _is_stream(path) else path.resolve().parent
    draft = folder / f"{DRAFT}{uuid.uuid4().hex[:8]}{path.suffix}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        draft.touch(0o600 if path.exists() else 0o666)
        yield draft
        _publish(draft, path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if draft.exists():
            draft.unlink()


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder, whose files move into `path` only once all are written."""
    with TemporaryDirectory(prefix=DRAFT, dir=path.resolve().parent) as draft:
        yield Path(draft)
        path.mkdir(exist_ok=True)
        for file in Path(draft).iterdir():
            _publish(file, path / file.name)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that cannot be written or is an input."""
    if output.is_dir():
        raise UserError(f"The output {output} is a folder: name a file.")
    if output.suffix.lower() in _OTHER_ARCHIVES:
        raise UserError(f"Cannot write {output}: for compressed output, end its name in .gz.")
    if output.is_file() and not os.access(output, os.W_OK):
        raise UserError(f"Cannot write {output}: {os.strerror(errno.EACCES)}.")
    for path in inputs:
        linked = output.is_file() and path.is_file() and output.samefile(path)
        if linked or output.resolve() == path.resolve():
            raise UserError(f"Writing {output} would overwrite an input: choose another place.")


def _is_stream(path: Path) -> bool:
    """A pipe, a device, or an open descriptor, even if that leads to a plain file."""
    descriptor = str(path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
    return descriptor or (path.exists() and not path.is_file())


def _publish(draft: Path, path: Path) -> None:
    if _is_stream(path):
        with draft.open("rb") as source, path.open("ab") as stream:
            shutil.copyfileobj(source, stream)
        return
    with draft.open("rb+") as file:
        os.fsync(file)  # or a crash of the machine could leave the name without the content
    if path.exists():
        shutil.copymode(path, draft)
        if hasattr(os, "chown") and (group := path.stat().st_gid) in os.getgroups():
            os.chown(draft, -1, group)
    draft.replace(path.resolve())
