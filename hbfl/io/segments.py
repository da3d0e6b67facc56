"""Files with one sentence a line, told apart from the other things that people give for them."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from pathlib import Path

from hbfl.io.errors import UserError
from hbfl.io.reading import stream_lines

_CHECKED = 200  # lines
_DOCUMENT = re.compile(
    r"<(\?xml|!doctype|html|tmx|xliff|mteval|srcset|refset|tstset|dataset|resources|doc|seg)\b|%PDF"
    r'|WEBVTT( -|$)|\{\\rtf|msgid "|\d\d:\d\d:\d\d[,.]\d+ --> |\[?\{\s*"[^"]+"\s*:|[\[{]+$',
    re.IGNORECASE,
)
_STRUCTURED = {".csv", ".json", ".jsonl", ".tmx", ".xlf", ".xliff", ".xlsx", ".docx"}


def check_segments(lines: Sequence[str], origin: object) -> None:
    """Refuse the start of a document or table, whose markup would pass for sentences."""
    filled = [line for line in lines[:_CHECKED] if line]
    remedy = "Export its sentences as plain text, one a line."
    start = [line for line in filled if not line.startswith(("#", "<!--"))][:2]
    if markup := next(filter(_DOCUMENT.match, start), None):
        raise UserError(f"{origin} is not plain text: it has {markup[:40]!r}. {remedy}")
    tabbed = [number for number, line in enumerate(lines[:_CHECKED], 1) if "\t" in line]
    if len(tabbed) > max(1, len(filled) / 2):
        raise _tabbed(origin, tabbed[0])


def check_references(lines: Sequence[str], origin: object) -> None:
    """A second reference after a tab, even on a few lines, would be scored as part of the first."""
    tabbed = [number for number, line in enumerate(lines, 1) if "\t" in line]
    if len(tabbed) > len(lines) / 100:
        raise _tabbed(origin, tabbed[0])


def _tabbed(origin: object, line: int) -> UserError:
    return UserError(
        f"{origin} has tab-separated columns, as in line {line}. Give one text a line: "
        "`cut -fN` keeps column N, and `tr '\\t' ' '` turns stray tabs into spaces."
    )


def stream_segments(path: Path, limited: bool = False) -> Iterator[str]:
    if (ending := Path(path.name.lower().removesuffix(".gz")).suffix) in _STRUCTURED:
        raise UserError(
            f"{path} is a {ending} file. Export its sentences as plain text, one a line."
        )
    lines = stream_lines(path, limited)
    check_segments(start := list(islice(lines, _CHECKED)), path)
    yield from start
    yield from lines


def read_segments(path: Path) -> list[str]:
    return list(stream_segments(path, limited=True))


def stream_aligned(*paths: Path, limited: bool = False) -> Iterator[tuple[str, ...]]:
    """The lines of files with one each per sentence. Spare blank ones at the end do no harm."""
    streams = [stream_segments(path, limited) for path in paths]
    rows = zip_longest(*streams)
    for done, lines in enumerate(rows):
        if None not in lines:
            yield lines
            continue
        counts, filled = [done] * len(paths), [0] * len(paths)  # all lines; up to the last text
        for number, rest in enumerate(chain([lines], rows), done + 1):
            counts = [n if line is None else number for n, line in zip(counts, rest, strict=True)]
            filled = [number if line else n for n, line in zip(filled, rest, strict=True)]
        if max(filled):
            odd = counts.index(done) or filled.index(max(filled))
            raise UserError(
                f"{paths[0]} has {counts[0]} lines but {paths[odd]} has {counts[odd]}: "
                "parallel files need one line each per sentence."
            )


def read_aligned(*paths: Path) -> list[list[str]]:
    rows = list(stream_aligned(*paths, limited=True))
    if not any(row[0] for row in rows):
        raise UserError(f"{paths[0]} holds no text.")
    return [list(lines) for lines in zip(*rows, strict=True)]
