"""Helpers for exports that nest several answers in one record."""

import ast
import json
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from hbfl.feedback.columns import match_names
from hbfl.feedback.values import all_preferences
from hbfl.io.tables import Table

Record = dict[str, Any]


def has(table: Table, *columns: str) -> bool:
    return set(columns) <= set(table.rows.columns)


def records(table: Table) -> Iterable[tuple[Any, Record]]:
    """Each row's place in the file, and its cells."""
    names = list(table.rows.columns)
    for place, *cells in table.rows.itertuples(name=None):
        yield place, dict(zip(names, cells, strict=True))


def frame(rows: Iterable[tuple[Any, Mapping[str, Any]]]) -> pd.DataFrame:
    """Rows that keep the place of the record they came from."""
    listed = list(rows)
    table = pd.DataFrame([row for _, row in listed], [place for place, _ in listed], dtype=object)
    return table.where(table.notna(), None)


def nested(cell: Any) -> Any:
    """A list or object, which a CSV export holds as JSON or Python text."""
    if isinstance(cell, str) and cell.startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            try:
                return parse(cell)
            except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                continue
    return cell


def name_answer(rows: pd.DataFrame, questions: Iterable[str]) -> pd.DataFrame:
    """Give the only question its standard name. Among several, the user's settings choose."""
    names = set(questions)
    if len(names) != 1:
        return rows
    answers = rows[names.pop()]
    paired = "translation_b" in match_names(list(rows.columns), {})
    standard = "preference" if paired or all_preferences(answers) else "rating"
    others = rows.drop(columns=["rating", "score", "preference", "choice"], errors="ignore")
    return others.assign(**{standard: answers})
