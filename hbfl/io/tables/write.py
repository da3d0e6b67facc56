"""Writing tables so that a spreadsheet shows users' text as text, and never runs it."""

import io
import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from hbfl.io.errors import UserError
from hbfl.io.tables.table import FORMULA, SEPARATORS, file_format
from hbfl.io.writing import write_bytes, write_text

_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_575, 32_767
_PLAIN_NUMBER = re.compile(r"(?=.{1,15}$)-?(0|[1-9]\d*)(\.\d+)?|", re.ASCII)  # 007 is none


def check_format(path: Path) -> None:
    if file_format(path) not in {*SEPARATORS, ".json", ".jsonl"} and path.suffix != ".xlsx":
        raise UserError(f"{path} must end in .csv, .tsv, .txt, .json, .jsonl or .xlsx.")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """The name's ending chooses the format. In CSV and TSV, ' goes before a would-be formula."""
    check_format(path)
    kind = file_format(path)
    if kind == ".xlsx":
        write_bytes(path, _workbook(table, path))
    elif kind in SEPARATORS:
        inert = table.map(_inert).rename(columns=_inert)
        text = inert.to_csv(sep=SEPARATORS[kind], index=False, lineterminator="\n")
        marked = any(map(_is_formula, [*table.columns, *table.to_numpy(object).flat]))
        write_text(path, text + "\n" * marked)  # the empty line tells our marks from users' own
    elif table.columns.has_duplicates:
        raise UserError(f"Columns share a name, which {path} cannot hold. Write a CSV file.")
    else:
        records = table.astype(object).where(table.notna(), None).to_dict("records")
        parts = records if kind == ".jsonl" else [records]
        lines = (json.dumps(part, ensure_ascii=False, default=str) + "\n" for part in parts)
        write_text(path, "".join(lines))


def with_numbers(table: pd.DataFrame) -> pd.DataFrame:
    """Columns of text that hold nothing but plain numbers, as numbers."""

    def convert(cells: pd.Series[Any]) -> pd.Series[Any]:
        plain = all(isinstance(cell, str) and _PLAIN_NUMBER.fullmatch(cell) for cell in cells)
        return pd.to_numeric(cells) if plain else cells

    return table.apply(convert)


def _workbook(table: pd.DataFrame, path: Path) -> bytes:
    longest = max((len(c) for c in table.to_numpy(object).flat if isinstance(c, str)), default=0)
    if len(table) > _EXCEL_ROWS or longest > _EXCEL_CHARACTERS:
        raise UserError(f"{path} cannot hold so many rows, or so long a text. Write a CSV file.")
    options = {"options": {"in_memory": True}}
    with pd.ExcelWriter(file := io.BytesIO(), "xlsxwriter", engine_kwargs=options) as writer:
        add_text_sheet(writer.book, "Sheet1")
        table.to_excel(writer, sheet_name="Sheet1", index=False)
    return file.getvalue()


def add_text_sheet(book: Any, title: str) -> Any:
    """An XlsxWriter sheet that writes strings as they are, never as formulas or links."""

    def write(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
        return sheet.write_string(row, column, text, *style) if text else None

    sheet = book.add_worksheet(title)
    sheet.add_write_handler(str, write)
    return sheet


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and bool(FORMULA.match(cell))


def _inert(cell: object) -> object:
    return f"'{cell}" if _is_formula(cell) else cell
