"""Reading a table of any format. The caller's column names mark the header."""

import csv
import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import median
from typing import Any

import pandas as pd
lazy from pyarrow import ArrowException, BufferReader, parquet

from hbfl.io.errors import UserError
from hbfl.io.reading import MAX_BYTES, read_bytes, read_text, too_large
from hbfl.io.tables.bitext import read_bitext
from hbfl.io.tables.table import BITEXT, FORMULA, JSON, WORKBOOKS, Table, column_key, file_format
from hbfl.io.tables.workbooks import read_sheets

_HEADER_SEARCH = 50  # lines
_DELIMITERS = ",;\t|"
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_QUOTED_TSV_CELL = re.compile(r'(?<![^\t\r\n])"(?:[^"\t]|"")*+"(?![^\t\r\n])')
# How `write_table` ends a file in which it has marked formulas; and its files of fixed names.
_MARKED_END, _MARKED_FILES = "\n\n", {"key.csv", "cleaned.csv"}


def read_tables(path: Path, known: Collection[str]) -> list[Table]:
    """A file's table, or those on a workbook's sheets, the one with most known names first.

    The header is the early row with the most `known` names, so titles above it do no harm. If no
    row has one, the columns are numbered from 0.
    """
    name, kind = Path(path.name.removesuffix(".gz")).stem, file_format(path)
    if kind in WORKBOOKS:
        return _read_workbook(path, name, known)
    if kind in BITEXT:
        return [Table(read_bitext(path), str(path), name, "unit")]
    if kind == ".parquet":
        return [Table.of(_read_parquet(path), str(path), name)]
    text = read_text(path)
    if not text.strip():
        raise UserError(f"{path} is empty.")
    if kind in JSON or (not kind and re.match(r'\s*(\[\s*)?\{\s*"', text)):  # a pipe has no ending
        return [_read_json(text, str(path), name)]
    table = _read_delimited(text, str(path), name, known)
    marked = text.endswith(_MARKED_END) or path.name in _MARKED_FILES
    return [replace(table, rows=unmark(table.rows)) if marked else table]


def unmark(rows: pd.DataFrame) -> pd.DataFrame:
    """Take off the marks of `write_table`, unless a bare formula shows that they are not its."""
    formulas = {cell for cell in {*rows.columns, *rows.to_numpy().flat} if FORMULA.match(str(cell))}
    if not formulas or not all(cell.startswith("'") for cell in formulas):
        return rows

    def bare(cell: str) -> str:
        return cell[1:] if cell in formulas else cell

    return rows.map(bare).rename(columns=bare).astype(object)


def _known_names(cells: Iterable[str], known: Collection[str]) -> int:
    return len({key for cell in cells if (key := column_key(cell.strip(" \"'"))) in known})


def _find_header(rows: Sequence[Iterable[str]], known: Collection[str]) -> int | None:
    """A known name that recurs in its column, as the answer mt may, is a value."""
    top = [tuple(row) for row in rows[:_HEADER_SEARCH]]
    seen = Counter(place for row in set(top) for place in enumerate(row))
    counts = [_known_names([c for n, c in enumerate(row) if seen[n, c] < 3], known) for row in top]
    return counts.index(max(counts)) if any(counts) else None


def _read_delimited(text: str, origin: str, name: str, known: Collection[str]) -> Table:
    top = [line[0].rstrip("\r\n") for line in islice(_LINE.finditer(text), _HEADER_SEARCH)]
    header = _find_header([re.split(f"[{_DELIMITERS}]", line) for line in top], known)
    start = _first_row(top) if header is None else header
    # The header alone decides, as sentences are full of commas and quotes.
    delimiter = max(
        _DELIMITERS, key=lambda d: (_known_names(top[start].split(d), known), top[start].count(d))
    )
    if header is None and "\t" in top[start]:
        delimiter = "\t"
    raw = delimiter == "\t" and not _quotes_cells(text, top[start])
    csv.field_size_limit(2**31 - 1)
    reader = csv.reader(
        (line[0] for line in islice(_LINE.finditer(text), start, None)),
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if raw else csv.QUOTE_MINIMAL,
        skipinitialspace=not raw,
        strict=True,
    )

    def numbered() -> Iterator[tuple[int, list[str]]]:
        line = start + 1
        try:
            for row in reader:
                yield line, row
                line = start + reader.line_num + 1
        except csv.Error as error:
            raise UserError(f"{origin}, line {line}: a quotation mark is out of place.") from error

    return Table(_frame(numbered(), header is not None, f"{origin}, line"), origin, name, "line")


def _first_row(lines: list[str]) -> int:
    """Without a header, the first line that is neither empty nor a lone title."""
    counts = [sum(map(bool, re.split(f"[{_DELIMITERS}]", line.strip()))) for line in lines]
    least = 2 if median(counts) > 2 else 1
    return next((n for n, count in enumerate(counts) if count >= least), 0)


def _quotes_cells(text: str, header: str) -> bool:
    """Whether the quotation marks in a TSV file are a spreadsheet's, and not the sentences' own."""
    cells = _QUOTED_TSV_CELL.findall(text)
    if sum(cell.count('"') for cell in cells) != text.count('"'):
        return False
    return '"' in header or all(re.search(r'[",\r\n]', cell[1:-1]) for cell in cells)


def _read_workbook(path: Path, name: str, known: Collection[str]) -> list[Table]:
    cells = read_sheets(path)
    sheets = {title: [list(map(str, row)) for row in rows] for title, rows in cells.items()}
    headers = {t: h for t, rows in sheets.items() if (h := _find_header(rows, known)) is not None}
    if not headers:
        title = max(sheets, key=lambda title: len(sheets[title]))
        filled = [(n, row) for n, row in enumerate(sheets[title], 1) if any(row)]
        if not filled:
            raise UserError(f"{path} is empty.")
        origin = f"{path}, sheet {title}"
        return [Table(_frame(iter(filled), False, f"{origin}, row"), origin, name, "row", title)]
    counts = {title: _known_names(sheets[title][row], known) for title, row in headers.items()}
    tables = []
    for title in sorted(counts, key=lambda title: -counts[title]):
        origin = f"{path}, sheet {title}"
        numbered = islice(enumerate(sheets[title], 1), headers[title], None)
        rows = _frame(numbered, True, f"{origin}, row")
        typed = pd.DataFrame(
            [cells[title][n - 1] for n in rows.index], rows.index, rows.columns, object
        )
        tables.append(Table(rows, origin, name, "row", title, typed))
    return tables


def _read_parquet(path: Path) -> pd.DataFrame:
    try:
        file = parquet.ParquetFile(BufferReader(read_bytes(path)))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if max(file.metadata.num_rows * 50, sum(g.total_byte_size for g in groups)) > MAX_BYTES:
            raise too_large(path)
        return pd.DataFrame(file.read().to_pylist(), dtype=object)
    except (ArrowException, OSError) as error:
        raise UserError(f"{path} is not a readable Parquet file: {error}") from error


def _frame(numbered: Iterator[tuple[int, list[str]]], headed: bool, where: str) -> pd.DataFrame:
    """Rows as wide as the first, without empty rows and repeated headers."""
    place, first = next(numbered)
    width = len(first)
    places, rows = ([], []) if headed else ([place], [first])
    seen: dict[str, str] = {}  # sources repeat: store each text once
    previous, full = 0, False  # the width of the row before; whether any row has had all cells
    for place, row in numbered:
        if not any(map(str.strip, row)) or (headed and row == first):
            continue
        if width > 3 and full and previous < width and previous + len(row) == width + 1:
            raise UserError(f"{where} {place}: this is the rest of the row before. Join the two.")
        previous, full = len(row), full or len(row) == width
        if any(map(str.strip, row[width:])):
            raise UserError(
                f"{where} {place}: {len(row)} cells under {width} columns. "
                "Put quotation marks around text that contains the separator."
            )
        rows.append([seen.setdefault(c, c) for c in row[:width]] + [""] * (width - len(row)))
        places.append(place)
    columns = [cell.strip() for cell in first] if headed else range(width)
    return pd.DataFrame(rows, index=places, columns=columns, dtype=object)


def is_map(value: dict[str, Any]) -> bool:
    """Whether an object's keys are data, such as ids or names, and not those of its fields."""
    parts = list(value.values())
    if len(parts) < 2 or not all(isinstance(part, dict) and part for part in parts):
        return False
    shared = set.intersection(*map(set, parts))
    deeper = all(isinstance(inner, dict) for part in parts for inner in part.values())
    return deeper or 3 * len(shared) >= 2 * max(map(len, parts))


def _read_json(text: str, origin: str, name: str) -> Table:
    """Objects in a list, one to a line, or under their ids; or an object around one such list."""
    values: list[Any] = []
    decoder, space, position = json.JSONDecoder(), re.compile(r"\s*"), 0
    try:
        while (gap := space.match(text, position)) and gap.end() < len(text):
            value, position = decoder.raw_decode(text, gap.end())
            values.append(value)
    except json.JSONDecodeError as error:
        raise UserError(f"{origin}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except (RecursionError, ValueError) as error:
        raise UserError(f"{origin} is nested too deeply, or has too long a number.") from error
    if len(values) == 1:
        only = values[0]
        inner = list(only.values()) if isinstance(only, dict) and len(only) == 1 else values
        values = inner[0] if isinstance(inner[0], list) else values
        if isinstance(only, dict) and len(only) > 1 and is_map(only):
            deeper = any(map(is_map, only.values()))
            values = [{"key": k, **({"value": v} if deeper else v)} for k, v in only.items()]
    if not all(isinstance(value, dict) for value in values):
        raise UserError(f"{origin} must hold a list of objects, one per row.")
    rows = pd.DataFrame(values, index=range(1, len(values) + 1), dtype=object)
    return Table(rows.where(rows.notna(), None), origin, name, "record")
