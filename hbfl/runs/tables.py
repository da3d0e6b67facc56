"""Tables of text in and out of files."""

import csv
import io
from pathlib import Path

import pandas as pd

from hbfl.runs.errors import UserError
from hbfl.runs.files import atomic, read_text


def read_table(path: Path) -> pd.DataFrame:
    """A CSV or TSV file as strings, indexed by row number."""
    tabbed = ".tsv" in path.suffixes
    try:
        table = pd.read_csv(
            io.StringIO(read_text(path)),
            sep="\t" if tabbed else ",",
            quoting=csv.QUOTE_NONE if tabbed else csv.QUOTE_MINIMAL,
            dtype=str,
            keep_default_na=False,
        )
    except ValueError as error:
        raise UserError(f"{path}: {error}") from error
    return table.set_axis(table.index + 2)


def write_table(path: Path, table: pd.DataFrame) -> None:
    inert = table.replace(r"^([=+@-].*[^\d.].*)", r"'\1", regex=True)
    with atomic(path) as draft:
        inert.to_csv(draft, index=False)
