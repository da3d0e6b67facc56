"""Keeping one criterion or language pair of a table, and noticing that it has several."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import pandas as pd

from hbfl.feedback.columns import as_text, label_key, listed
from hbfl.feedback.names import CRITERIA, ITEM_COLUMNS
from hbfl.feedback.options import ReadOptions, Unreadable
from hbfl.io.tables import Table, column_key

_CRITERION = re.compile(r"(aspect|criteri(on|a)|dimension|attribute|facet|question)(_name|_id)?$")
# What tells a rater's repeats of one question apart.
_OCCASIONS = "round|session|pass|repeat|time|date|day|week|trial|attempt|phase|wave|batch|showing"
_OCCASION_NAME = re.compile(rf"{_OCCASIONS}|order|repe|comment|note|status|file|sheet|id$")
_OCCASION = re.compile(rf"(({_OCCASIONS})_?\d*|first|second|again|(re)?test|tgt|chk|system)")
_MOST_CRITERIA = 20


def slug(name: object) -> str:
    """A column's name in a form that a setting's key can have."""
    return re.sub(r"[^a-z0-9]+", "_", str(name).lower()).strip("_")


def _keys(table: Table) -> list[str]:
    """A column whose slug is empty or taken goes by its number."""
    slugs = list(map(slug, table.rows.columns))
    return [
        key if key and slugs.index(key) == at else f"column_{at + 1}"
        for at, key in enumerate(slugs)
    ]


def select_rows(table: Table, options: ReadOptions) -> tuple[Table, dict[str, list[str]]]:
    """The rows that match in those of the `where` columns that it has, and all values of those."""
    keys, seen = _keys(table), {}
    for column, wanted in options.where.items():
        if slug(column) in keys:
            cells = as_text(table.rows.iloc[:, keys.index(slug(column))])
            keep = cells.isin(
                [c for c in set(cells) if label_key(c) in map(label_key, wanted)]
            ).to_numpy()
            table, seen[column] = (
                replace(table, rows=table.rows[keep], typed=None),
                list(cells.unique()),
            )
    return table, seen


def refuse_criteria(table: Table, found: Mapping[str, int]) -> None:
    """A rater's answers to two questions about an item would pass for a repeat."""
    for at, cells, sure in dividing_columns(table, found):
        if sure or "rater" in found:  # else it may well be the rater's column
            raise Unreadable(
                f"{table.origin} has several answers to an item, which differ in the column "
                f"{table.rows.columns[at]} ({listed(cells)}). Read one at a time, or if they "
                "answer the same question, put criteria in skip_checks.",
                {"where": {_keys(table)[at]: [next(filter(None, cells))]}},
                f"Columns: {listed(table.rows.columns)}.",
            )


def dividing_columns(
    table: Table, found: Mapping[str, int]
) -> Iterator[tuple[int, pd.Series[str], bool]]:
    """Other columns of a few labels that tell answers to one item apart, by more than the occasion.

    With each one's position and cells, and whether its name or its labels are those of criteria.
    """
    keys = [at for column, at in found.items() if column in ITEM_COLUMNS]
    others = [at for at in range(table.rows.shape[1]) if at not in found.values()]
    if not (keys and others):
        return
    item = _numbered(table, keys)
    judged = _numbered(table, [*keys, found["rater"]]) if "rater" in found else item
    repeats = len(judged) - judged.nunique()
    for at in others:
        name, cells = column_key(table.rows.columns[at]), table.rows.iloc[:, at]
        named = bool(_CRITERION.search(name))
        if not (repeats or named) or cells[:1000].astype(str).nunique() > _MOST_CRITERIA:
            continue
        cells = as_text(cells)
        numbers, values = cells.map({cell: label_key(cell) for cell in set(cells)}).factorize()
        labels = list(values)
        if not 1 < len(labels) <= _MOST_CRITERIA:
            continue
        told = (judged * len(labels) + numbers).nunique() - judged.nunique()  # of the repeats
        criteria = 2 * sum(bool(re.search(CRITERIA, label)) for label in labels) > len(labels)
        worded = all(re.match(r"[^\W\d]", label) for label in [name, *labels])
        occasion = _OCCASION_NAME.search(name) or any(map(_OCCASION.fullmatch, labels))
        if named:  # even where each criterion has raters of its own
            varies = (item * len(labels) + numbers).nunique() > item.nunique()
            divides = told > repeats / 2 or (criteria and varies)
        else:
            divides = told >= max(len(cells) / 4, 0.75 * repeats) and worded and not occasion
        if divides:
            yield at, cells, named or criteria


def _numbered(table: Table, columns: list[int]) -> pd.Series[int]:
    cells = table.rows.iloc[:, columns].astype(str).set_axis(range(len(columns)), axis=1)
    return (
        cells.groupby(list(cells.columns), sort=False, dropna=False).ngroup().reset_index(drop=True)
    )
