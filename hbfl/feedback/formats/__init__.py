"""What rating tools export, turned into tables with the standard columns.

Each converter returns None for a table that is not its own, and counts what it drops.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import compress
from pathlib import Path

from hbfl.feedback.columns import match_columns
from hbfl.feedback.formats import appraise, argilla, label_studio, preferences, rankings
from hbfl.feedback.names import CLOSING_COLUMNS, KNOWN_NAMES
from hbfl.io import UserError
from hbfl.io.tables import Table, column_key, read_tables
from hbfl.io.tables.table import file_format
from hbfl.runs import say

_CONVERTERS = [
    label_studio.from_tasks,
    label_studio.from_flat,
    argilla.from_nested,
    argilla.from_flat,
    appraise.from_scores,
    appraise.from_wmt_assessments,
    rankings.from_csv,
    preferences.from_chosen,
    preferences.from_labels,
]
_ITEM_COLUMNS = {"item", "segment", "source", "translation", "translation_a"}
_TOOL_NAMES = {"annotation_id", "srcindex", "prompt", "chosen", "rejected", "completion", "id"}


def read_export(path: Path, chosen: Mapping[str, str], skipped: Counter[str]) -> list[Table]:
    """The tables of a file: converted if a tool wrote them, and otherwise as they are."""
    if file_format(path) == ".xml":
        return [rankings.read_xml(path, skipped)]
    known = KNOWN_NAMES | _TOOL_NAMES | set(map(column_key, chosen.values()))
    tables = [table for table in read_tables(path, known) if not is_closing_question(table)]
    return _data_sheets([_convert(table, chosen, skipped) for table in tables], chosen)


def is_closing_question(table: Table) -> bool:
    """Whether this is the last sheet of a study's workbook."""
    return list(map(column_key, table.rows.columns[:4])) == CLOSING_COLUMNS and bool(table.sheet)


def _data_sheets(tables: list[Table], chosen: Mapping[str, str]) -> list[Table]:
    """The sheets with answers to items; failing that, those with the first one's columns."""
    columns = [match_columns(table, chosen).keys() for table in tables]
    wanted = [bool(names & {"rating", "preference"} and names & _ITEM_COLUMNS) for names in columns]
    if not any(wanted):
        wanted = [names == columns[0] for names in columns]
    for table in compress(tables, [not keep for keep in wanted]):
        say(f"{table.origin} lacks the columns of the other sheets, and was not read.")
    return list(compress(tables, wanted))


def _convert(table: Table, chosen: Mapping[str, str], skipped: Counter[str]) -> Table:
    keyed = replace(table, rows=table.rows.rename(columns=column_key))
    if source := match_columns(table, chosen).get("source"):
        keyed.rows["source"] = table.rows.iloc[:, source[0]]
    for converter in _CONVERTERS:
        try:
            rows = converter(keyed, skipped)
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
            tool = converter.__module__.rpartition(".")[2].replace("_", " ").title()
            raise UserError(
                f"{table.origin} looks like a {tool} export, but is malformed ({error})."
            ) from error
        if rows is not None:
            return replace(table, rows=rows, typed=None)
    return table
