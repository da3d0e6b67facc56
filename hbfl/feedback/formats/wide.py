"""A sheet with one row per item and one column per rater."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import pandas as pd

from hbfl.feedback.columns import as_text
from hbfl.feedback.formats.records import name_answer
from hbfl.feedback.values import to_numbers, unanswered
from hbfl.runs.console import say
from hbfl.runs.errors import UserError
from hbfl.runs.tables import Table, column_key

_SUMMARY = "(?:mean|median|average|avg|sum|total|sd|std)"  # of a row or of a column
_NOT_A_RATER = re.compile(
    rf"|#|no\.?|nr\.?|number|row|index|unnamed.*|{_SUMMARY}"
    r"|comments?|notes?|remarks?|date|time|timestamp|domain|genre|(.*_)?(id|length|words|tokens)"
)
# Words that name what a column measures, rather than who filled it in.
_MEASURES = re.compile(
    r"adequa[ct]y|fluency|accuracy|grammar|style|terminology|meaning|readability|naturalness|overall"
    rf"|quality|difficulty|confidence|errors?|severity|{_SUMMARY}|stdev|variance|majority|consensus"
    r"|final|gold|seconds?|secs?|ms|minutes?|duration|time|batch|round|session|group|order|position"
    r"|page|year|count|length|words|chars|system|model|engine|bleu|chrf|comet|ter"
)
_EVIDENCE = 10  # rows


def rater_columns(table: Table, found: Mapping[str, int], named: Sequence[str] = ()) -> list[int]:
    """The positions of the raters' columns, or none if the table is not such a sheet."""
    if named:
        keys = list(map(column_key, table.rows.columns))
        if not (positions := [keys.index(key) for key in map(column_key, named) if key in keys]):
            raise UserError(f"{table.origin} has none of the columns in ratings.raters.")
        return positions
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
    if len(positions) < 2:
        return []
    _refuse_other_columns(table, positions)
    names = ", ".join(table.rows.columns[positions][:20])
    say(f"{table.origin} has a column for each rater: {names}.")
    return positions


def _refuse_other_columns(table: Table, positions: list[int]) -> None:
    cells = _item_rows(table).iloc[:, positions].apply(as_text).reset_index(drop=True)
    names = list(cells.columns)
    cells.columns = pd.RangeIndex(len(names))
    measures = [
        frozenset(filter(_MEASURES.fullmatch, re.findall(r"[^\W\d_]+", n.lower()))) for n in names
    ]
    # Where all names share a measure, as in "fluency Ann" and "fluency Bo", the rest is the rater.
    shared = frozenset.intersection(*measures)
    odd = {n: "its name is that of a measure" for n, words in enumerate(measures) if words - shared}
    if len(cells) >= _EVIDENCE:
        odd |= _odd_values(cells.drop(columns=list(odd)))
    if not odd:
        return
    raters = [name for number, name in enumerate(names) if number not in odd]
    first = (raters or names)[0]
    listed = ",".join(repr(name) for name in raters)
    remedy = (
        f'Name the raters\' columns: "ratings.raters=[{listed}]".'
        if len(raters) > 1
        else f'Name one column of ratings, as in "ratings.columns.rating={first!r}", '
        'or those of the raters with "ratings.raters=[NAME,NAME]".'
    )
    reasons = "; ".join(f"{names[number]}: {why}" for number, why in odd.items())
    raise UserError(
        f"{table.origin} has columns that do not look like raters ({reasons}). {remedy}"
    )


def _odd_values(cells: pd.DataFrame) -> dict[int, str]:
    """By column, why its values are not a rater's."""
    numbers = cells.apply(to_numbers)
    odd: dict[int, str] = {}
    for column in map(int, cells.columns):
        own, rest = numbers[column].dropna(), numbers.drop(columns=[column, *odd])
        if len(own) < _EVIDENCE or rest.count().sum() < _EVIDENCE:
            continue
        summaries = rest.loc[own.index].agg(["mean", "median", "sum", "min", "max", "std"], axis=1)
        summed = len(rest.columns) > 1 and (summaries["std"] > 0).sum() >= _EVIDENCE
        close = summaries.sub(own, axis=0).abs().lt(0.051).all()
        if summed and close.any():
            odd[column] = f"it is the {close.idxmax()} of the others"
        elif own.quantile(0.8) > 2 * abs(rest.max().median()) and own.max() > rest.max().max():
            odd[column] = "it is on another scale"
        elif len(own) >= 3 * _EVIDENCE and own.is_monotonic_increasing and _unrelated(own, rest):
            odd[column] = "it only counts up, or never changes"
    answered = ~cells.apply(unanswered)
    if numbers.count().sum() > answered.to_numpy().sum() / 2:
        worded = answered.any() & (numbers.count() == 0)
        odd |= dict.fromkeys(map(int, cells.columns[worded]), "it holds no number")
    return odd


def _unrelated(own: "pd.Series[float]", rest: pd.DataFrame) -> bool:
    """A sheet may well be sorted by one rater, with whom the others then agree."""
    return own.nunique() == 1 or not own.corr(rest.mean(axis=1)) > 0.3


def _item_rows(table: Table) -> pd.DataFrame:
    return table.rows[~as_text(table.rows.iloc[:, 0]).str.fullmatch(_SUMMARY + ":?", case=False)]


def one_row_per_judgement(table: Table, found: Mapping[str, int], raters: list[int]) -> Table:
    """An empty cell is an item that the rater was not given. Without ids, each row is an item."""
    cells = _item_rows(table)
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
