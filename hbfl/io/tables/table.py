"""A table that remembers where its rows came from."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hbfl.io.errors import UserError

WORKBOOKS = {".xlsx", ".xlsm", ".xls", ".ods"}
JSON = {".json", ".jsonl", ".ndjson"}
BITEXT = {".tmx", ".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"}
SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}  # for writing; reading detects them
FORMATS = {*SEPARATORS, *JSON, *WORKBOOKS, *BITEXT, ".parquet"}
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

    @classmethod
    def of(cls, frame: pd.DataFrame, origin: str = "the table", name: str = "") -> Table:
        """An index counts as columns if it has names."""
        rows = frame.reset_index(drop=not all(frame.index.names)).astype(object)
        cells = [list(map(_plain, row)) for row in rows.where(rows.notna(), None).to_numpy()]
        places = range(1, len(cells) + 1)
        return cls(pd.DataFrame(cells, places, rows.columns, object), origin, name, "row")

    def headed(self) -> Table:
        """With the first row for its header, if it has none and that row reads like one."""
        if not isinstance(self.rows.columns, pd.RangeIndex) or self.rows.empty:
            return self
        names = [str(cell).strip() for cell in self.rows.iloc[0]]
        worded = [name for name in names if re.search(r"[^\W\d]", name)]
        if len(set(worded)) < max(2, len(names) - 1):  # an index may lack a name
            return self
        if (self.rows.iloc[1:] == self.rows.iloc[0]).any(axis=None):  # names do not recur as values
            return self
        return replace(self, rows=self.rows.iloc[1:].set_axis(names, axis=1), typed=None)

    def error(self, place: object, column: object, problem: str) -> UserError:
        return UserError(f"{self.origin}, {self.unit} {place}, column {column}: {problem}")


def _plain(cell: object) -> object:
    """pandas makes floats of whole numbers that have a gap among them."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell.tolist() if isinstance(cell, np.ndarray) else cell


def column_key(name: object) -> str:
    """The form in which column names are compared: `Translation A` is translation_a."""
    return re.sub(r"[\s_-]+", "_", str(name).strip().lower())


def file_format(path: Path) -> str:
    """The ending that names the format: .csv for ratings.CSV.gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix
