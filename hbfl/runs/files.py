"""Reading text and writing files whole."""

import gzip
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import chardet

from hbfl.runs.errors import UserError

_LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]+")


def read_bytes(path: Path) -> bytes:
    """The content of a file, unzipped if its name ends in .gz."""
    try:
        raw = path.read_bytes()
        return gzip.decompress(raw) if path.suffix.lower() == ".gz" else raw
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"Cannot read {path}: {getattr(error, 'strerror', 0) or error}.") from error


def read_text(path: Path) -> str:
    raw = read_bytes(path)
    encoding = chardet.detect(raw, max_bytes=len(raw) + 1, prefer_superset=False)["encoding"]
    try:
        return raw.decode(encoding or "utf-8")
    except UnicodeError as error:
        raise UserError(f"{path} is not readable as text: save it as UTF-8.") from error


def read_lines(path: Path) -> list[str]:
    """One segment per line. Only LF ends a line: corpora hold stray CR, U+0085 and U+2028."""
    text = read_text(path)
    end = "\n" if "\n" in text else "\r"  # unless there is none, as in files from old Macs
    return [line.strip() for line in text.removesuffix(end).split(end)] if text else []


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


def check_output(output: Path, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that is a folder or would replace an input."""
    if output.is_dir():
        raise UserError(f"The output {output} is a folder: name a file.")
    if any(output.resolve() == path.resolve() for path in inputs):
        raise UserError(f"Writing {output} would overwrite an input: choose another place.")
