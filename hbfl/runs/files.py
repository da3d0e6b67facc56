"""Reading text and writing files whole."""

import gzip
import io
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import zip_longest
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, cast

import chardet

from hbfl.runs import provenance
from hbfl.runs.errors import UserError

DRAFT = ".hbfl-draft-"  # starts the name of whatever is not yet whole
PROGRESS = "progress"  # the folder in which unfinished work is saved
MAX_BYTES = 10**9  # of a file that is held in memory, unzipped
MAX_CHARACTERS = 10**6  # of a line
_SNIFFED = 20_000_000  # bytes of a corpus that decide its encoding
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    """A file's content, unzipped if its name ends in .gz."""
    try:
        provenance.note(path)
        with _open(path) as file:
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not readable as text: save it as UTF-8.") from error


def _open(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb"))


def _check_size(path: Path) -> None:
    with suppress(OSError, EOFError, zlib.error), _open(path) as file:  # reading will report these
        file.seek(MAX_BYTES)
        if file.read(1):
            raise UserError(f"{path} holds over {MAX_BYTES / 1e9:g} GB, the limit for such a file.")


def _checked_line(line: str, path: Path, number: int) -> str:
    if len(line) > MAX_CHARACTERS:
        raise UserError(
            f"{path}, line {number}: over {MAX_CHARACTERS:,} characters. Give one sentence a line."
        )
    return line.strip()


def read_bytes(path: Path) -> bytes:
    _check_size(path)
    with _opened(path) as file:
        return file.read()


def read_text(path: Path) -> str:
    _check_size(path)
    with _opened(path) as file:
        raw = file.read()
        return raw.decode(_encoding(raw))


def stream_lines(path: Path) -> Iterator[str]:
    """One segment per line. Only LF ends a line: corpora hold stray CR, U+0085 and U+2028."""
    with _opened(path) as file:
        start = file.read(_SNIFFED) + file.readline(4 * MAX_CHARACTERS)
        end = "\n" if b"\n" in start else "\r"  # unless there is none, as in files from old Macs
        encoding, _ = _encoding(start), file.seek(0)
        next_line = partial(
            io.TextIOWrapper(file, encoding, newline=end).readline, MAX_CHARACTERS + 1
        )
        for number, line in enumerate(iter(next_line, ""), 1):
            yield _checked_line(line, path, number)


def read_lines(path: Path) -> list[str]:
    _check_size(path)
    return list(stream_lines(path))


def stream_aligned(*paths: Path) -> Iterator[tuple[str, ...]]:
    """The lines of files with one each per sentence. Spare blank ones at the end do no harm."""
    for lines in zip_longest(*map(stream_lines, paths)):
        if None not in lines:
            yield lines
        elif any(lines):
            odd = next(n for n, line in enumerate(lines) if (line is None) != (lines[0] is None))
            a, b = (f"{paths[n]} has {sum(1 for _ in stream_lines(paths[n]))}" for n in (0, odd))
            raise UserError(f"{a} lines but {b}: parallel files need one line each per sentence.")


def read_aligned(*paths: Path) -> list[list[str]]:
    for path in paths:
        _check_size(path)
    rows = list(stream_aligned(*paths))
    if not any(row[0] for row in rows):
        raise UserError(f"{paths[0]} holds no text.")
    return [list(lines) for lines in zip(*rows, strict=True)]


def arriving_lines(descriptor: int) -> Iterator[list[str]]:
    """The lines of a UTF-8 stream, in blocks of whatever has arrived."""
    rest = b""
    try:
        while block := os.read(descriptor, 1 << 18):
            *lines, rest = (rest + block).split(b"\n")
            if len(rest) > 4 * MAX_CHARACTERS:
                raise UserError(f"Standard input has a line of over {MAX_CHARACTERS:,} characters.")
            if lines:
                yield [line.decode("utf-8-sig").strip() for line in lines]
        if rest:
            yield [rest.decode("utf-8-sig").strip()]
    except UnicodeError as error:
        raise UserError("Standard input is not UTF-8. Give the file as input=FILE.") from error


def _encoding(raw: bytes) -> str:
    found = chardet.detect(raw, max_bytes=len(raw) + 1, prefer_superset=False)["encoding"]
    return found if found and found != "ascii" else "utf-8"


def one_line(text: str) -> str:
    return _LINE_BREAK.sub(" ", text)


def write_lines(path: Path, lines: Iterable[str]) -> None:
    with atomic(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(one_line(line) + "\n" for line in lines)


def write_bytes(path: Path, raw: bytes) -> None:
    with atomic(path) as draft:
        draft.write_bytes(raw)


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def copy_file(source: Path, target: Path) -> None:
    with atomic(target) as draft:
        shutil.copyfile(source, draft)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a draft path that replaces `path` only once it is written in full."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name keeps its ending, from which writers infer the format.
    draft = path.with_name(f"{DRAFT}{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        _publish(draft, path)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder, whose files move into `path` only once all are written."""
    path.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=DRAFT, dir=path.parent) as draft:
        yield Path(draft)
        for file in Path(draft).iterdir():
            _publish(file, path / file.name)


def _publish(draft: Path, path: Path) -> None:
    with draft.open("rb+") as file:
        os.fsync(file)  # or a crash of the machine could leave the name without the content
    draft.replace(path)


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that is a folder or would replace an input."""
    if output.is_dir():
        raise UserError(f"The output {output} is a folder: name a file.")
    if any(output.resolve() == path.resolve() for path in inputs):
        raise UserError(f"Writing {output} would overwrite an input: choose another place.")
