"""A table that remembers where its rows came from."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from hbfl.io.errors import UserError

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
JSON = {".json", ".jsonl", ".ndjson"}
SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}  # for writing; reading detects them
# Text that a spreadsheet would run, after any number of the marks that stop it. A number is safe.
FORMULA = re.compile(r"'*(?![+-]?[\d.,]+(?:[eE][+-]?\d+)?\Z)[=+@-]")


@dataclass(frozen=True)
class Table:
    """`rows` is indexed by each row's place in the file. Cells are text, or JSON values."""

    rows: pd.DataFrame
    origin: str  # the file, and the sheet of a workbook
    name: str  # the file's name without its ending
    unit: str  # what the index counts: line, row or record
    sheet: str = ""
    typed: pd.DataFrame | None = None  # a workbook's rows with their numbers and dates as such

    def error(self, place: object, column: object, problem: str) -> UserError:
        return UserError(f"{self.origin}, {self.unit} {place}, column {column}: {problem}")


def column_key(name: object) -> str:
    """The form in which column names are compared: `Translation A` is translation_a."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().lower())


def file_format(path: Path) -> str:
    """The ending that names the format: .csv for ratings.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
