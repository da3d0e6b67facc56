"""Reading text, however it was saved."""

import gzip
import io
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, cast

import chardet

from hbfl.io import provenance
from hbfl.io.errors import UserError

MAX_BYTES = 10**9  # of a file that is held in memory, unzipped
MAX_CHARACTERS = 10**6  # of a line
_SNIFFED = 20_000_000  # bytes of a corpus that decide its encoding
_NON_ASCII_LINE = re.compile(rb"[\x80-\xff][^\r\n]*")


def read_bytes(path: Path) -> bytes:
    with _opened(path, limited=True) as file:
        return file.read()


def read_text(path: Path) -> str:
    with _opened(path, limited=True) as file:
        raw = file.read()
        return raw.decode(_encoding(raw, path))


def stream_lines(path: Path, limited: bool = False) -> Iterator[str]:
    """One segment per line. Only LF ends a line: corpora hold stray CR, U+0085 and U+2028."""
    with _opened(path, limited) as file:
        start = file.read(_SNIFFED) + file.readline(4 * MAX_CHARACTERS)
        end = "\n" if b"\n" in start else "\r"  # unless there is none, as in files from old Macs
        encoding, _ = _encoding(start, path), file.seek(0)
        text = io.TextIOWrapper(file, encoding, newline=end)
        for number, line in enumerate(iter(partial(text.readline, MAX_CHARACTERS + 1), ""), 1):
            if len(line) > MAX_CHARACTERS:
                raise UserError(
                    f"{path}, line {number}: over {MAX_CHARACTERS:,} characters. "
                    "Give one sentence a line."
                )
            yield line.strip()


def read_lines(path: Path) -> list[str]:
    return list(stream_lines(path, limited=True))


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


def too_large(path: Path) -> UserError:
    return UserError(f"{path} holds over {MAX_BYTES / 1e9:g} GB, the limit for such a file.")


@contextmanager
def _opened(path: Path, limited: bool) -> Iterator[BinaryIO]:
    """A file's content, seekable, and unzipped if its name ends in .gz."""
    try:
        with path.open("rb") as stored:
            # A pipe gives its content only once.
            file: BinaryIO = stored if stored.seekable() else io.BytesIO(stored.read(MAX_BYTES + 1))
            limited = limited or file is not stored
            if path.suffix.lower() == ".gz":
                file = cast(BinaryIO, gzip.open(file))  # noqa: SIM115
            if limited and file.seek(MAX_BYTES) and file.read(1):
                raise too_large(path)
            provenance.note(path)  # only now, as it will be read whole for its digest
            file.seek(0)
            yield file
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from error
    except UnicodeError as error:
        raise UserError(f"{path} is not readable as text: save it as UTF-8.") from error


def _encoding(raw: bytes, path: Path) -> str:
    found = chardet.detect(raw, max_bytes=len(raw) + 1, prefer_superset=False)["encoding"]
    if not found or found == "ascii":
        return "utf-8"
    if not found.lower().startswith("utf"):
        _refuse_mixed(raw, path, found)
    return found


def _refuse_mixed(raw: bytes, path: Path, encoding: str) -> None:
    """No single encoding reads a file right if it has lines in UTF-8 among others."""
    starts: dict[bool, list[int]] = {True: [], False: []}
    for line in _NON_ASCII_LINE.finditer(raw):
        starts[line[0].decode(errors="ignore").encode() == line[0]].append(line.start())
    # In a two-byte encoding such as GBK, a short line is now and then valid UTF-8 by chance.
    one_byte = len(raw.decode(encoding, "replace")) == len(raw)
    sure = one_byte and any(raw.startswith((b"\xc3", b"\xe2\x80"), at) for at in starts[True])
    if starts[False] and (sure or 20 * len(starts[True]) > len(starts[False])):
        good, bad = (raw.count(b"\n", 0, starts[valid][0]) + 1 for valid in (True, False))
        raise UserError(
            f"{path} mixes encodings: line {good} is UTF-8, but line {bad} is not. "
            "Retype or convert the lines that are not, and save the file as UTF-8."
        )
