"""From one table to its judgements, in the standard columns."""

from collections import Counter
from collections.abc import Mapping

import pandas as pd

from hbfl.feedback.column_hints import refusal
from hbfl.feedback.columns import find_columns, holds_text, listed, standard_columns
from hbfl.feedback.layouts import by_judgement
from hbfl.feedback.names import BATCH
from hbfl.feedback.options import ReadOptions, Unreadable
from hbfl.feedback.ratings import ANSWER, SIDES, Feedback
from hbfl.feedback.values import (
    Blame,
    read_numbers,
    read_preferences,
    to_numbers,
    unanswered,
)
from hbfl.feedback.where import refuse_criteria
from hbfl.io import UserError
from hbfl.io.tables import Table


def judgements(given: Table, options: ReadOptions, skipped: Counter[str]) -> pd.DataFrame:
    """The rows with an answer, which is their `value`, or with a correction. `answered` tells."""
    table, melted = by_judgement(given, options, skipped)
    found = find_columns(table, {} if melted else options.columns)
    if melted and options.labels.keys() & {"a", "b"} and "rating" in found:
        found["preference"] = found.pop("rating")
    feedback = _feedback(found, options.columns)
    if not (options.texts or _names_items(found, feedback)):
        raise refusal(table, options, "does not say what was rated", {})
    if "criteria" not in options.skip_checks:
        refuse_criteria(table, found)
    answer, other = ANSWER[feedback], ANSWER["cardinal" if feedback == "pairwise" else "pairwise"]
    rows = standard_columns(table, {name: at for name, at in found.items() if name != other})
    if "ranking" in table.rows and "system_a" in rows:
        rows["ranking"] = table.rows["ranking"].astype(str)
    if BATCH in table.rows:
        rows[BATCH] = table.rows[BATCH]

    def blame(position: int, problem: str) -> UserError:
        column = rows[melted].iloc[position] if melted else table.rows.columns[found[answer]]
        return table.error(rows.index[position], column, problem)

    rows["answered"] = ~unanswered(rows[answer], options.labels) if answer in rows else False
    try:
        rows = rows.assign(value=_values(rows, options, blame)) if answer in rows else rows
    except Unreadable as error:
        columns = f"Columns: {listed(given.rows.columns)}."
        raise Unreadable(error.problem, error.changes, columns) from error
    if "correction" in rows:
        rows["correction"] = rows["correction"].mask(unanswered(rows["correction"]), "")
    kept = rows["answered"] | (rows["correction"] != "" if "correction" in rows else False)
    skipped["without an answer"] += int((~kept).sum())
    return _filled(rows[kept], table, found, feedback)


def _values(rows: pd.DataFrame, options: ReadOptions, blame: Blame) -> pd.Series[float]:
    if "preference" in rows:
        systems = rows[["system_a", "system_b"]] if {"system_a", "system_b"} <= set(rows) else None
        return read_preferences(rows["preference"], blame, options.labels, systems)
    labelled = options.level == "nominal" and "scale" not in options.labels
    if labelled and not holds_text(rows["rating"]):
        return to_numbers(rows["rating"].where(rows["answered"], ""))
    return read_numbers(rows["rating"], blame, options.labels)


def _feedback(found: Mapping[str, int], chosen: Mapping[str, str]) -> Feedback:
    present = [feedback for feedback, answer in ANSWER.items() if answer in found]
    if len(present) == 1:
        return present[0]
    paired = "preference" in chosen or "translation_a" in found or "system_a" in found
    return "pairwise" if paired and "rating" not in chosen else "cardinal"


def _names_items(found: Mapping[str, int], feedback: Feedback) -> bool:
    ways = [{"item"}, {"segment"}, set(SIDES[feedback]), {"source", "correction"}]
    ways += [{"source", other} for other in ("document", "system", "system_a")]
    return any(way <= found.keys() for way in ways)


def _filled(
    rows: pd.DataFrame, table: Table, found: Mapping[str, int], feedback: Feedback
) -> pd.DataFrame:
    """Without columns that are empty throughout. A gap in any other is a fault."""
    for name in [name for name in ("rater", "item", "source", *SIDES[feedback]) if name in rows]:
        empty = rows[name] == ""
        if empty.all() and len(rows):
            rows = rows.drop(columns=name)
        elif empty.any() and name not in SIDES[feedback]:  # a system may well output nothing
            column = table.rows.columns[found[name]]
            raise table.error(empty.idxmax(), column, f"the {name} is empty; fill in every row.")
    return rows
