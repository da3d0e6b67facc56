"""Finding the standard columns in a table."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence

import pandas as pd

from hbfl.feedback.names import ALIASES, LOOSE_ALIASES
from hbfl.feedback.options import Unreadable
from hbfl.io import UserError
from hbfl.io.tables import Table, column_key


def match_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """The candidate positions of each standard column present. `chosen` holds the user's names."""
    found = match_names(list(table.rows.columns), chosen)
    for column in {"rating", "preference"} & found.keys() - chosen.keys():
        first = next(filter(None, table.rows.iloc[:, found[column][0]]), None)
        if isinstance(first, list) and isinstance(first[0], dict):  # the answers are further in
            del found[column]
    return found


def match_names(names: Sequence[object], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    keys = list(map(column_key, names))
    free = set(keys) - set(map(column_key, chosen.values()))
    ends = [key.rpartition(".")[2] for key in keys]  # of Answer.rating, or of a path into JSON

    def places(among: list[str], wanted: Collection[str]) -> list[int]:
        return [at for at, name in enumerate(among) if name in wanted and keys[at] in free]

    found, loose = {}, {}
    for column, aliases in ALIASES.items():
        if column in chosen:
            found[column] = [at for at, key in enumerate(keys) if key == column_key(chosen[column])]
        elif matches := places(keys, [column]) or places(keys, aliases.split()):
            found[column] = matches
        else:
            every = {column, *aliases.split(), *LOOSE_ALIASES[column]}
            loose[column] = places(keys, every) or places(ends, every)
    loose = {column: matches for column, matches in loose.items() if len(matches) == 1}
    paired = {"translation_a", "translation_b"} <= {*found, *loose} and "translation" not in chosen
    unwanted = ["translation"] if paired else ["translation_a", "translation_b"]
    found |= {column: matches for column, matches in loose.items() if column not in unwanted}
    return {column: found[column] for column in ALIASES if found.get(column)}


def find_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, int]:
    """The one position of each standard column present."""
    found = {}
    for column, matches in match_columns(table, chosen).items():
        if len(matches) > 1:
            both = " and ".join(str(table.rows.columns[position]) for position in matches)
            problem = f"{table.origin}: {both} could each be the {column}."
            first, *others = (str(table.rows.columns[position]) for position in matches)
            if column_key(first) in map(column_key, others):
                raise UserError(f"{problem} Rename one.")
            raise Unreadable(f"{problem} Choose one.", {"columns": {column: first}})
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
    found = listed(str(column) for column in table.rows.columns if isinstance(column, str))
    return UserError(
        f"{table.origin} has no column {name} (found: {found or 'no known names'}). "
        f"Give its name with ratings.columns.{setting or name}=NAME."
    )


def listed(names: Iterable[object], most: int = 300) -> str:
    """For a message: each name once, and none too long."""
    shown = list(dict.fromkeys(str(name)[:120] for name in names))
    return ", ".join(shown[:most]) + f" and {len(shown) - most:,} more" * (len(shown) > most)


def as_text(cells: pd.Series[str]) -> pd.Series[str]:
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
