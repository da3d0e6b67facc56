"""Nested cells as columns with dotted names. Lists on the way to the answer become rows.

An object whose keys are data is a list too: its values are `NAME.*`, and its keys `NAME.key`.
"""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from hbfl.feedback.columns import match_names
from hbfl.feedback.formats.records import nested
from hbfl.feedback.names import CRITERIA
from hbfl.feedback.options import ReadOptions
from hbfl.io import UserError
from hbfl.io.tables import Table, column_key
from hbfl.io.tables.read import is_map

POSITION = "[position]"  # ends the name of the column that numbers the innermost list
_MOST_FIELDS = 50  # an object with more keys has data for keys
_ANSWERS = re.compile(r"(^|\.)(rating|score|judge?ment|label|answer)s$")


def unfold(table: Table, options: ReadOptions) -> Table:
    named = [*options.columns.values(), *options.where]
    rows = _flatten(_parsed(table.rows), named)
    if _holding(rows, list):
        names = [name for name, _ in _leaves(rows, named)]
        found = match_names(names, options.columns)
        known = {column: names[places[0]] for column, places in found.items()}
        answers = [known[column] for column in ("rating", "preference") if column in known]
        while lists := [name for name in _holding(rows, list) if _leads_to(name, answers + named)]:
            rows = _flatten(_explode(rows, lists, known.values(), table.origin), named)
    return table if rows is table.rows else replace(table, rows=rows, typed=None)


def all_columns(table: Table, options: ReadOptions) -> dict[str, pd.Series[Any]]:
    """By dotted name, with those inside lists."""
    return dict(_leaves(table.rows, list(options.columns.values())))


def _parsed(rows: pd.DataFrame) -> pd.DataFrame:
    """A CSV file holds lists and objects as text."""
    for place, (_, cells) in enumerate(rows.items()):
        if isinstance(nested(next(filter(None, cells), None)), list | dict):
            values = [nested(cell) if cell != "" else None for cell in cells]
            if all(value is None or isinstance(value, list | dict) for value in values):
                rows = rows.copy()
                rows.isetitem(place, pd.Series(values, rows.index, object).array)
    return rows


def _holding(rows: pd.DataFrame, kind: type) -> list[Any]:
    return [name for name, cells in rows.items() if kind in set(map(type, cells))]


def _leads_to(name: str, targets: Collection[str]) -> bool:
    return any(f"{column_key(target)}.".startswith(f"{column_key(name)}.") for target in targets)


def _flatten(rows: pd.DataFrame, named: list[str]) -> pd.DataFrame:
    for name in _holding(rows, dict):
        objects = [cell if isinstance(cell, dict) else {} for cell in rows[name]]
        if _has_data_for_keys(name, objects, named):
            entries = [[{"key": key, "*": v} for key, v in cell.items()] for cell in objects]
            inner = pd.DataFrame({name: pd.Series(entries, rows.index, object)})
        else:
            inner = pd.DataFrame(objects, rows.index, dtype=object).add_prefix(f"{name}.")
            inner = _flatten(inner.where(inner.notna(), None), named)
        place = list(rows.columns).index(name)
        rows = pd.concat([rows.iloc[:, :place], inner, rows.iloc[:, place + 1 :]], axis=1)
    return rows


def _has_data_for_keys(name: str, objects: list[dict[str, Any]], named: list[str]) -> bool:
    keys = list(dict.fromkeys(key for cell in objects for key in cell))
    if keys == ["key", "*"] or any(
        _leads_to(f"{name}.{key}", named) for key in keys if key != "key"
    ):
        return False
    if _leads_to(f"{name}.*", named) or len(keys) > _MOST_FIELDS:
        return True
    if any(re.search(CRITERIA, key, re.IGNORECASE) for key in keys) or match_names(keys, {}):
        return False
    return any(map(is_map, objects)) or (len(keys) > 1 and bool(_ANSWERS.search(column_key(name))))


def _leaves(rows: pd.DataFrame, named: list[str]) -> Iterator[tuple[str, pd.Series[Any]]]:
    lists = _holding(rows, list)
    for name, cells in rows.items():
        if name in lists:
            yield from _leaves(_flatten(cells.explode().dropna().to_frame(), named), named)
        else:
            yield str(name), cells


def _explode(
    rows: pd.DataFrame, lists: list[str], known: Collection[str], origin: str
) -> pd.DataFrame:
    """A known column's list goes along if it is as long, as that of the raters may be."""

    def sizes(name: str) -> list[int]:
        return [len(cell) if isinstance(cell, list) else 1 for cell in rows[name]]

    counts = sizes(lists[0])
    if uneven := [name for name in lists if sizes(name) != counts]:
        raise UserError(
            f"{origin}: the lists in {lists[0]} and {uneven[0]} differ in length, so their "
            "entries cannot be matched."
        )
    others = [name for name in _holding(rows, list) if str(name) in known and sizes(name) == counts]
    rows = rows.explode(lists := list(dict.fromkeys(lists + others)))
    rows = rows.where(rows.notna(), None).loc[:, [POSITION not in str(n) for n in rows.columns]]
    positions = [number + 1 for count in counts for number in range(max(1, count))]
    numbered = len(lists) == 1 and max(counts) > 1
    return rows.assign(**{f"{lists[0]}{POSITION}": positions}) if numbered else rows
