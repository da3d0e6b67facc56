"""Finding the standard columns in a table."""

import unicodedata
from collections.abc import Mapping

import pandas as pd

from hbfl.feedback.names import ALIASES
from hbfl.io import UserError
from hbfl.io.tables import Table, column_key


def match_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """The candidate positions of each standard column present. `chosen` holds the user's names."""
    keys = [column_key(name) for name in table.rows.columns]
    taken = {column_key(name) for name in chosen.values()}
    found = {}
    for column, aliases in ALIASES.items():
        if column in chosen:
            names = {column_key(chosen[column])}
        else:
            names = ({column} if column in keys else set(aliases.split())) - taken
        if matches := [position for position, key in enumerate(keys) if key in names]:
            found[column] = matches
    return found


def find_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, int]:
    """The one position of each standard column present."""
    found = {}
    for column, matches in match_columns(table, chosen).items():
        if len(matches) > 1:
            both = " and ".join(str(table.rows.columns[position]) for position in matches)
            raise UserError(
                f"{table.origin}: {both} could each be the {column}. "
                f"Rename one, or choose with ratings.columns.{column}."
            )
        found[column] = matches[0]
    # Names chosen for one type of file do not bind a file of the other type.
    other = {"rating", "translation"} if "preference" in found else set()
    other = other or (
        {"preference", "translation_a", "translation_b"} if "rating" in found else set()
    )
    if missing := sorted(chosen.keys() - found.keys() - other):
        raise missing_column(table, chosen[missing[0]], missing[0])
    return found


def missing_column(table: Table, name: str, setting: str | None = None) -> UserError:
    present = ", ".join(str(column) for column in table.rows.columns if isinstance(column, str))
    return UserError(
        f"{table.origin} has no column {name} (found: {present[:200] or 'no known names'}). "
        f"Give its name with ratings.columns.{setting or name}=NAME."
    )


def as_text(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Cells as trimmed text with plain spaces and composed accents, so that equals are equal."""
    texts = [str(cell) for cell in cells.astype(object).where(cells.notna(), "").tolist()]
    clean = {
        text: unicodedata.normalize("NFC", text.strip().replace("\r\n", "\n").replace("\xa0", " "))
        for text in set(texts)
    }
    return pd.Series([clean[text] for text in texts], index=cells.index, dtype=object)


def standard_columns(table: Table, found: Mapping[str, int]) -> pd.DataFrame:
    columns = {name: as_text(table.rows.iloc[:, position]) for name, position in found.items()}
    return pd.DataFrame(columns, index=table.rows.index)
