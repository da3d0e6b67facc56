"""A sheet with one row per item and one column per rater."""

import re
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from hbfl.feedback.columns import as_text
from hbfl.feedback.formats.records import name_answer
from hbfl.runs.tables import Table, column_key

_SUMMARY = "(?:mean|median|average|avg|sum|total|sd|std)"  # of a row or of a column
_NOT_A_RATER = re.compile(
    rf"|#|no\.?|nr\.?|number|row|index|unnamed.*|{_SUMMARY}"
    r"|comments?|notes?|remarks?|date|time|timestamp|domain|genre|(.*_)?(id|length|words|tokens)"
)


def rater_columns(table: Table, found: Mapping[str, int]) -> list[int]:
    """The positions of the raters' columns, or none if the table is not such a sheet."""
    if found.keys() & {"rater", "rating", "preference"}:
        return []
    # Where most items repeat, rows are judgements, under column names that we do not know.
    if found and table.rows.iloc[:, list(found.values())].astype(str).duplicated().mean() >= 0.5:
        return []
    positions = [
        position
        for position, name in enumerate(table.rows.columns)
        if position not in found.values()
        and isinstance(name, str)
        and not _NOT_A_RATER.fullmatch(column_key(name))
    ]
    return positions if len(positions) > 1 else []


def one_row_per_judgement(table: Table, found: Mapping[str, int], raters: list[int]) -> Table:
    """An empty cell is an item that the rater was not given. Without ids, each row is an item."""
    cells = table.rows
    cells = cells[~as_text(cells.iloc[:, 0]).str.fullmatch(_SUMMARY + ":?", case=False)]
    items = cells.iloc[:, list(found.values())].set_axis(list(found), axis=1)
    if not found.keys() & {"item", "translation", "translation_a"}:
        keys = list(map(column_key, cells.columns))
        places = [f"{table.name} {table.sheet} {place}" for place in cells.index]
        items["item"] = cells.iloc[:, keys.index("id")] if "id" in keys else places
    columns = [
        items.assign(rater=cells.columns[i], answer=as_text(cells.iloc[:, i])) for i in raters
    ]
    rows = pd.concat(columns).sort_index(kind="stable")
    rows = rows[rows["answer"] != ""]
    if "translation_a" in found:
        return replace(table, rows=rows.rename(columns={"answer": "preference"}))
    return replace(table, rows=name_answer(rows, ["answer"]))
