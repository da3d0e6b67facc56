"""What rating tools export, turned into tables with the standard columns.

Each converter returns None for a table that is not its own, and counts what it drops.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import signature
from itertools import compress
from pathlib import Path

import pandas as pd

from hbfl.feedback.columns import match_columns
from hbfl.feedback.formats import (
    appraise,
    argilla,
    label_studio,
    mqm,
    pearmut,
    preferences,
    rankings,
)
from hbfl.feedback.names import CLOSING_COLUMNS, KNOWN_NAMES
from hbfl.feedback.options import ReadOptions
from hbfl.io import UserError
from hbfl.io.tables import Table, column_key, read_tables
from hbfl.io.tables.table import BITEXT, file_format
from hbfl.runs import say

_CONVERTERS: list[Callable[..., pd.DataFrame | None]] = [
    label_studio.from_tasks,
    label_studio.from_flat,
    argilla.from_nested,
    argilla.from_flat,
    appraise.from_scores,
    appraise.from_wmt_assessments,
    rankings.from_csv,
    mqm.from_errors,
    pearmut.from_log,
    preferences.from_chosen,
    preferences.from_labels,
]
_ITEM_COLUMNS = {"item", "segment", "source", "translation", "translation_a"}
_ANSWERS = {"rating", "preference", "correction"}
_TOOL_NAMES = {"annotation_id", "srcindex", "chosen", "rejected", "id"}


def _load(source: Path | pd.DataFrame, options: ReadOptions) -> list[Table]:
    if isinstance(source, pd.DataFrame):
        return [Table.of(source)]
    named = [*options.columns.values(), *options.raters, *options.items]
    known = KNOWN_NAMES | _TOOL_NAMES | {column_key(name) for name in named if not name.isdigit()}
    tables = [table for table in read_tables(source, known) if not is_closing_question(table)]
    if file_format(source) in BITEXT:  # there, the target is the translator's
        names = {"target": "correction", "mt": "translation"}
        return [replace(table, rows=table.rows.rename(columns=names)) for table in tables]
    return tables


def read_export(
    source: Path | pd.DataFrame,
    options: ReadOptions,
    skipped: Counter[str],
    select: Callable[[Table], Table] = lambda table: table,
) -> list[Table]:
    """The tables of a file: converted if a tool wrote them, and otherwise as they are."""
    if isinstance(source, Path) and file_format(source) == ".xml":
        return [rankings.read_xml(source, skipped)]
    tables = [_convert(select(table), options, skipped) for table in _load(source, options)]
    return _data_sheets(tables, options.columns)


def is_closing_question(table: Table) -> bool:
    """Whether this is the last sheet of a study's workbook."""
    return list(map(column_key, table.rows.columns[:4])) == CLOSING_COLUMNS and bool(table.sheet)


def _data_sheets(tables: list[Table], chosen: Mapping[str, str]) -> list[Table]:
    """The sheets with answers to items; failing that, those with the first one's columns."""
    columns = [match_columns(table, chosen).keys() for table in tables]
    wanted = [bool(names & _ANSWERS and names & _ITEM_COLUMNS) for names in columns]
    if not any(wanted):
        wanted = [names == columns[0] for names in columns]
    for table in compress(tables, [not keep for keep in wanted]):
        say(f"{table.origin} lacks the columns of the other sheets, and was not read.")
    return list(compress(tables, wanted))


def _convert(table: Table, options: ReadOptions, skipped: Counter[str]) -> Table:
    keyed = replace(table, rows=table.rows.rename(columns=column_key))
    if source := match_columns(table, options.columns).get("source"):
        keyed.rows["source"] = table.rows.iloc[:, source[0]]
    for converter in _CONVERTERS:
        asks = "options" in signature(converter).parameters
        try:
            rows = converter(keyed, skipped, *[options] * asks)
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            tool = converter.__module__.rpartition(".")[2].replace("_", " ").title()
            raise UserError(
                f"{table.origin} looks like a {tool} export, but is malformed ({error})."
            ) from error
        if rows is not None:
            return replace(table, rows=rows, typed=None)
    return table.headed()
