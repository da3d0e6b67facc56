"""Writing tables so that a spreadsheet shows users' text as text, and never runs it."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from hbfl.runs.errors import UserError
from hbfl.runs.files import atomic
from hbfl.runs.tables.table import SEPARATORS, file_format

_FORMULA = re.compile(r"(?![+-]?[\d.,]+(?:[eE][+-]?\d+)?\Z)[=+@-]")  # a number is no formula


def check_format(path: Path) -> None:
    if file_format(path) not in {*SEPARATORS, ".json", ".jsonl"} and path.suffix != ".xlsx":
        raise UserError(f"{path} must end in .csv, .tsv, .txt, .json, .jsonl or .xlsx.")


def write_table(path: Path, table: pd.DataFrame) -> None:
    """The name's ending chooses the format. In CSV and TSV, ' goes before a would-be formula."""
    check_format(path)
    kind = file_format(path)
    with atomic(path) as draft:
        if kind == ".xlsx":
            with pd.ExcelWriter(draft, engine="xlsxwriter") as writer:
                add_text_sheet(writer.book, "Sheet1")
                table.to_excel(writer, sheet_name="Sheet1", index=False)
        elif kind in SEPARATORS:
            inert = table.map(_inert).rename(columns=_inert)
            inert.to_csv(draft, sep=SEPARATORS[kind], index=False, lineterminator="\n")
        elif table.columns.has_duplicates:
            raise UserError(f"Columns share a name, which {path} cannot hold. Write a CSV file.")
        else:
            table.to_json(draft, orient="records", lines=kind == ".jsonl", force_ascii=False)


def add_text_sheet(book: Any, title: str) -> Any:
    """An XlsxWriter sheet that writes strings as they are, never as formulas or links."""

    def write(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
        return sheet.write_string(row, column, text, *style) if text else None

    sheet = book.add_worksheet(title)
    sheet.add_write_handler(str, write)
    return sheet


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
