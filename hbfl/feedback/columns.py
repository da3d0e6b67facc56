"""Finding the standard columns in a table."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import pandas as pd

from hbfl.feedback.names import ALIASES, ITEM_COLUMNS, LOOSE_ALIASES, TEXTS
from hbfl.feedback.options import Unreadable
from hbfl.io import UserError
from hbfl.io.tables import Table, column_key

_SAMPLE = 2000  # rows
_ANSWERS = {"rating", "preference"}
_OF_A_RATER = re.compile(r"(rater|annotator|judge|user|worker|reviewer)\.(id|name|email)$")


def match_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, list[int]]:
    """The candidate positions of each standard column present. `chosen` holds the user's names."""
    found = match_names(list(table.rows.columns), chosen)
    keys = list(map(column_key, table.rows.columns))
    for column, (at, *_) in list(found.items()):
        if column in chosen:
            continue
        cells = table.rows.iloc[:_SAMPLE, at]
        first = next(filter(None, cells), None)
        further_in = isinstance(first, list) and isinstance(first[0], dict)
        loose = keys[at] not in (column, *ALIASES[column].split())
        if (further_in and column in _ANSWERS) or (loose and not _fits(column, cells, found)):
            del found[column]
    return found


def _fits(column: str, cells: pd.Series[Any], found: Collection[str]) -> bool:
    """Whether a column whose name has other meanings too holds what the standard one does."""
    texts = as_text(cells)
    numeric = pd.to_numeric(texts[texts != ""], errors="coerce").notna().all()
    if column == "rater":
        return bool((texts != "").all() and (not numeric or _ANSWERS & set(found)))
    if column in (*TEXTS, "correction"):
        codes = len(texts) > 1 and texts.str.fullmatch(r"[a-z]{2,3}([-_]\w+)?").all()
        needed = column != "correction" and not {"item", "segment"} & set(found)
        return holds_text(texts) or (needed and not (numeric or codes))
    return column not in ITEM_COLUMNS - {"item"} or "item" not in found or column[-2] == "_"


def holds_text(cells: Iterable[object]) -> bool:
    """Whether these are sentences, and not names or labels."""
    texts = [cell for cell in {c for c in cells if isinstance(c, str)} if cell.strip()]
    worded = [text for text in texts if not re.match(r"[\d\W]*$|\d+\s*[-:=(/]", text)]
    long = [t for t in worded if t.count(" ") > 1 or re.search(r"\w[.!?]$|[\u2e80-\u9fff]{5}", t)]
    ended = [text for text in long if not text[-1].isalnum()]
    return 2 * len(long) > len(texts) and (len(texts) > 7 or 2 * len(ended) > len(texts))


def match_names(names: Sequence[object], chosen: Mapping[str, str]) -> dict[str, list[int]]:
    keys = list(map(column_key, names))
    free = set(keys) - set(map(column_key, chosen.values()))
    # Of Answer.rating, or of a path into JSON, where user.id stands for the user.
    ends = [_OF_A_RATER.sub(r"\1", key).rpartition(".")[2] for key in keys]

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
    loose["rater"] = loose.get("rater", [])[:1]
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


def label_key(label: object) -> str:
    """The form in which labels are compared: `Very good.` is very_good."""
    return column_key(unicodedata.normalize("NFKC", str(label)).casefold().strip().rstrip("."))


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
