"""Keeping one criterion or language pair of a table, and noticing that it has several."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from hbfl.feedback.columns import as_text, listed
from hbfl.feedback.names import CRITERIA, ITEM_COLUMNS
from hbfl.feedback.options import ReadOptions, Unreadable
from hbfl.io import UserError
from hbfl.io.tables import Table, column_key

_CRITERION = re.compile(r"(aspect|criteri(on|a)|dimension|attribute|facet|question)(_name)?$")
# What tells a rater's repeats of one question apart.
_OCCASION = re.compile(
    r"round|session|pass|repe|time|date|day|week|trial|attempt|phase|wave|batch|order|showing|"
    r"first|second|again|test|comment|note|status|file|sheet|^(tgt|chk|system)$|id$"
)
_MOST_CRITERIA = 20


def slug(name: object) -> str:
    """A column's name in a form that a setting's key can have."""
    return re.sub(r"[^a-z0-9]+", "_", str(name).lower()).strip("_")


def select_rows(table: Table, options: ReadOptions) -> tuple[Table, set[str]]:
    """The rows that match in those of the `where` columns that the table has, and those."""
    names, used = list(map(slug, table.rows.columns)), set()
    for column, wanted in options.where.items():
        if slug(column) in names:
            cells = as_text(table.rows.iloc[:, names.index(slug(column))])
            keep = cells.str.casefold().isin([value.casefold() for value in wanted]).to_numpy()
            if len(cells) and not keep.any():
                raise UserError(
                    f"No row of {table.origin} has {' or '.join(wanted)} in the column {column}, "
                    f"whose values are: {listed(cells, 30)}."
                )
            table = replace(table, rows=table.rows[keep], typed=None)
            used.add(column)
    return table, used


def refuse_criteria(table: Table, found: Mapping[str, int]) -> None:
    """A rater's answers to two questions about an item would pass for a repeat."""
    for name, cells, splits in dividing_columns(table, found):
        if is_criterion(name, cells) or (splits and "rater" in found):
            first = next(filter(None, cells))
            raise Unreadable(
                f"{table.origin} has several answers to an item, which differ in the column {name} "
                f"({listed(cells)}). Read one at a time, or if they answer the same question, "
                "put criteria in skip_checks.",
                {"where": {slug(name): [first]}},
                f"Columns: {listed(table.rows.columns)}.",
            )


def is_criterion(name: str, cells: pd.Series[str]) -> bool:
    named = [value for value in set(cells) if re.search(CRITERIA, value, re.IGNORECASE)]
    return bool(_CRITERION.search(column_key(name))) or 2 * len(named) > cells.nunique()


def dividing_columns(
    table: Table, found: Mapping[str, int]
) -> Iterator[tuple[str, pd.Series[str], bool]]:
    """Other columns of a few labels that vary within most items; and whether each one, more than
    the occasion, is what tells a rater's answers to an item apart."""
    others = [at for at in range(table.rows.shape[1]) if at not in found.values()]
    keys = [at for column, at in found.items() if column in ITEM_COLUMNS]
    if not (others and keys):
        return
    item = pd.util.hash_pandas_object(table.rows.iloc[:, keys].astype(str), index=False).to_numpy()
    rater = table.rows.iloc[:, found["rater"]].astype(str).to_numpy() if "rater" in found else ""
    for at in others:
        name, cells = str(table.rows.columns[at]), table.rows.iloc[:, at]
        if not 1 < cells.astype(str).nunique() <= _MOST_CRITERIA:
            continue
        rows = pd.DataFrame({"item": item, "rater": rater, "value": as_text(cells).to_numpy()})
        if (rows.groupby("item")["value"].transform("nunique") > 1).mean() <= 0.5:
            continue
        labels = [column_key(label) for label in {name, *rows["value"]}]
        worded = all(re.match(r"[^\W\d]", label) for label in labels)
        repeats = rows.duplicated(["item", "rater"], keep=False)
        parted = repeats.mean() > 0.5 and rows.duplicated().sum() <= repeats.sum() / 4
        yield name, rows["value"], parted and worded and not any(map(_OCCASION.search, labels))
