"""Reading text and writing files whole."""

import gzip
import io
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, cast

import chardet

from hbfl.runs.errors import UserError

_SNIFFED = 20_000_000  # bytes of a corpus that decide its encoding
_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    """A file's content, unzipped if its name ends in .gz."""
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
            yield cast(BinaryIO, file)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not readable as text: save it as UTF-8.") from error


def read_bytes(path: Path) -> bytes:
    with _opened(path) as file:
        return file.read()


def read_text(path: Path) -> str:
    with _opened(path) as file:
        raw = file.read()
        return raw.decode(_encoding(raw))


def stream_lines(path: Path) -> Iterator[str]:
    """One segment per line. Only LF ends a line: corpora hold stray CR, U+0085 and U+2028."""
    with _opened(path) as file:
        start = file.read(_SNIFFED) + file.readline()
        end = "\n" if b"\n" in start else "\r"  # unless there is none, as in files from old Macs
        encoding, _ = _encoding(start), file.seek(0)
        for line in io.TextIOWrapper(file, encoding, newline=end):
            yield line.strip()


def read_lines(path: Path) -> list[str]:
    return list(stream_lines(path))


def arriving_lines(descriptor: int) -> Iterator[list[str]]:
    """The lines of a UTF-8 stream, in blocks of whatever has arrived."""
    rest = b""
    try:
        while block := os.read(descriptor, 1 << 18):
            *lines, rest = (rest + block).split(b"\n")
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
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a draft folder, whose files move into `path` only once all are written."""
    path.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=path.parent) as draft:
        yield Path(draft)
        for file in Path(draft).iterdir():
            file.replace(path / file.name)


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that is a folder or would replace an input."""
    if output.is_dir():
        raise UserError(f"The output {output} is a folder: name a file.")
    if any(output.resolve() == path.resolve() for path in inputs):
        raise UserError(f"Writing {output} would overwrite an input: choose another place.")
