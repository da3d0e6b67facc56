"""Telling a table's layout: a row for each judgement, for each item or for each rater."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from hbfl.feedback.column_hints import holds_answers, named_rater, refusal
from hbfl.feedback.columns import as_text, find_columns, holds_text, listed, match_names
from hbfl.feedback.formats import wide
from hbfl.feedback.formats.records import name_answer
from hbfl.feedback.names import ITEM_COLUMNS
from hbfl.feedback.nesting import POSITION
from hbfl.feedback.options import ALL, Changes, ReadOptions
from hbfl.feedback.values import to_numbers
from hbfl.io import UserError
from hbfl.io.tables import Table, column_key
from hbfl.runs import say

_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}\D+\d\d?:\d\d")  # with a time of day
_QUESTION = re.compile(r'"ImportId":\s*"(\d+_)?Q(ID)?\d+(?![^"]*_TEXT)')  # in Qualtrics' third row


def by_judgement(table: Table, options: ReadOptions, skipped: Counter[str]) -> tuple[Table, str]:
    """The table with one row for each judgement, and `rater` or `item` if those were columns."""
    found = find_columns(table, options.columns)
    if options.raters:
        places = _named(table, found, options, "raters")
        return wide.one_row_per_judgement(table, found, places), "rater"
    table, questions = _without_qualtrics_headers(table, skipped)
    if options.items or questions:
        places = _named(table, found, options, "items") if options.items else questions
        return _from_rater_rows(table, found, places), "item"
    if found.keys() & {"rating", "preference", "correction"}:
        return _with_position_for_rater(table, found), ""
    candidates = wide.rater_columns(table, found)
    answers = [at for at in candidates if holds_answers(table.rows.iloc[:, at])]
    changes = _layout(table, found, answers) if len(answers) > 1 else {}
    known = found or "id" in map(column_key, table.rows.columns)
    if "raters" in changes and known and answers == candidates:
        wide.refuse_other_columns(table, answers)
        say(f"{table.origin} has a column for each rater: {listed(changes['raters'], 20)}.")
        return wide.one_row_per_judgement(table, found, answers), "rater"
    lacking = "preference" if "translation_a" in found else "rating"
    shapes = {
        "raters": ", and may have one for each rater",
        "items": ", and may have a row for each rater",
    }
    shape = "".join(shapes[name] for name in changes)
    if "raters" in changes and changes["raters"] != [ALL]:
        wide.refuse_other_columns(table, answers)
    raise refusal(table, options, f"has no column {lacking}{shape}", changes)


def _layout(table: Table, found: Mapping[str, int], answers: list[int]) -> Changes:
    """For a table with several columns of answers."""
    rows = table.rows
    if isinstance(rows.columns, pd.RangeIndex):  # there are seldom more raters than items
        if len(answers) < rows.shape[1] - 1:
            return {}
        return {"items" if len(rows) <= len(answers) else "raters": [ALL]}
    nested = table.unit == "record" and any(
        re.fullmatch(r"[^@]*\.[^@]*", str(rows.columns[at])) for at in answers
    )
    if nested or list in set(map(type, rows.iloc[0])):
        return {}
    others = {str(n): c for at, (n, c) in enumerate(rows.items()) if at not in answers}
    texts = [name for name, cells in others.items() if holds_text(cells)]
    stamped = bool(_DATE.match(str(rows.iat[0, 0])))
    # One such name is a column of raters; several are raters' own, as annotator1 and annotator2.
    named = [name for name, cells in rows.items() if named_rater({str(name): cells})]
    if "rater" in found or stamped or len(named) == 1 or set(named) - set(rows.columns[answers]):
        rater = rows.iloc[:, found.get("rater", 0)].astype(str)
        itemless = not (found.keys() & ITEM_COLUMNS or (texts and not stamped))
        if itemless and rater.is_unique:
            return {"items": [ALL]}
        if "rater" in found or not stamped:
            return {}
    # Where most items repeat, rows are judgements, under column names that we do not know.
    keys = rows.iloc[:, list(found.values())] if found else rows[texts]
    if keys.shape[1] and keys.astype(str).duplicated().mean() >= 0.5:
        return {}
    return {"raters": list(rows.columns[answers])}


def _named(table: Table, found: Mapping[str, int], options: ReadOptions, setting: str) -> list[int]:
    """The positions of the columns that `raters` or `items` names."""
    names: Sequence[str] = getattr(options, setting)
    keys = list(map(column_key, table.rows.columns))
    if list(names) == [ALL] and ALL not in keys:
        places = [
            at for at in wide.rater_columns(table, found) if holds_answers(table.rows.iloc[:, at])
        ]
        places = _on_one_scale(table, places)
        say(f"{table.origin} has these {setting}: {listed(table.rows.columns[places], 20)}.")
    else:
        places = [keys.index(key) for key in map(column_key, names) if key in keys]
        if setting == "items" and len(places) < len(names):
            places = []
    if not places:
        raise UserError(f"{table.origin} lacks the columns in ratings.{setting}.")
    return places


def _on_one_scale(table: Table, places: list[int]) -> list[int]:
    """Without a survey's other questions, such as those for age or mother tongue."""
    numbers = table.rows.iloc[:, places].apply(as_text).apply(to_numbers)
    if (numbers.count() > 0).mean() <= 0.5:
        return places
    within = numbers.max() <= max(7, 2 * numbers.max().quantile(0.75))
    if odd := listed(within.index[~within & (numbers.count() > 0)], 20):
        say(f"{table.origin}: on another scale, and so left out: {odd}.")
    return [place for place, fits in zip(places, within, strict=True) if fits]


def _without_qualtrics_headers(table: Table, skipped: Counter[str]) -> tuple[Table, list[int]]:
    """With the positions of its questions, or none for another table."""
    rows = table.rows
    if len(rows) < 2 or not str(rows.iat[1, 0]).startswith('{"ImportId"'):
        return table, []
    questions = [at for at, cell in enumerate(rows.iloc[1]) if _QUESTION.search(str(cell))]
    rows = rows.iloc[2:]
    if "Status" in rows:
        tried = rows["Status"].isin(["1", "2", "Survey Preview", "Survey Test"])
        skipped["previews of the survey"] += int(tried.sum())
        rows = rows[~tried]
    table = replace(table, rows=rows, typed=None)
    return table, _on_one_scale(table, [at for at in questions if holds_answers(rows.iloc[:, at])])


def _from_rater_rows(table: Table, found: Mapping[str, int], items: list[int]) -> Table:
    rows = table.rows
    numbered = [f"{table.name} {table.unit} {place}" for place in rows.index]
    at = found.get("rater", *match_names(list(rows.columns), {}).get("rater", [None]))
    names = [""] * len(rows) if at is None else as_text(rows.iloc[:, at])
    rater = [name or number for name, number in zip(names, numbered, strict=True)]
    columns = (rows.iloc[:, at] for at in items)
    parts = [pd.DataFrame({"rater": rater, "item": c.name, "answer": as_text(c)}) for c in columns]
    rows = pd.concat(parts).sort_index(kind="stable")
    return replace(table, rows=name_answer(rows[rows["answer"] != ""], ["answer"]), typed=None)


def _with_position_for_rater(table: Table, found: Mapping[str, int]) -> Table:
    """In an item's list of answers that names no rater, the position stands for one."""
    names = list(map(str, table.rows.columns))
    for name in (name for name in names if name.endswith(POSITION) and "rater" not in found):
        inside = name.removesuffix(POSITION) + "."
        if not any(names[at].startswith(inside) for n, at in found.items() if n in ITEM_COLUMNS):
            say(f"{table.origin} names no raters, so a place in {inside[:-1]} stands for one.")
            return replace(table, rows=table.rows.rename(columns={name: "rater"}))
    return table
