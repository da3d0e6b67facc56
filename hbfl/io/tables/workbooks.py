"""The cells of a workbook's sheets, within limits that hold however well the file is zipped."""

import io
import re
import zipfile
import zlib
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from hbfl.io.errors import UserError
from hbfl.io.reading import MAX_BYTES, read_bytes, too_large
from hbfl.io.tables.table import file_format

MAX_CELLS = 20_000_000  # from A1 to the last row and column in use
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c\s[^>]*?\br="([A-Z]+)(\d+)"[^>]*(?<!/)>')


def read_sheets(path: Path) -> dict[str, list[list[Any]]]:
    """Cells merged downwards, like one source beside several translations, fill all their rows."""
    merges, sheets = file_format(path) != ".ods", {}  # calamine cannot tell them there
    try:
        if zipfile.is_zipfile(file := io.BytesIO(read_bytes(path))):
            _check_archive(zipfile.ZipFile(file), path)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        for title in book.sheet_names:
            sheet = book.get_sheet_by_name(title, load_merged_cells=merges)
            last_row, last_column = sheet.end or (0, 0)
            _check_extent(last_row + 1, last_column + 1, path)
            cells = sheet.to_python(skip_empty_area=False)
            rows = sheets[title] = [list(map(_whole, row)) for row in cells]
            for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else []:
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise UserError(f"{path} is not a readable workbook: {error}") from error
    return sheets


def _whole(cell: object) -> object:
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


def _check_archive(archive: zipfile.ZipFile, path: Path) -> None:
    """Before calamine, which makes room for every cell up to the most distant one."""
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise too_large(path)
    for name in archive.namelist():
        rows, columns = 0, b""
        for cell in _FILLED_CELL.finditer(archive.read(name)):
            rows, columns = max(rows, int(cell[2])), max(columns, cell[1].rjust(3))
        width = sum(26**n * (c - 64) for n, c in enumerate(reversed(columns.strip())))
        _check_extent(rows, width, path)


def _check_extent(rows: int, columns: int, path: Path) -> None:
    if rows * columns > MAX_CELLS:
        raise UserError(
            f"A sheet of {path} reaches row {rows:,} and column {columns:,}: over {MAX_CELLS:,} "
            "cells. Delete any stray cell out there (Ctrl+End finds it), or save the table as CSV."
        )
