"""A sheet with one row per item and one column per rater."""

import re
from collections.abc import Mapping
from dataclasses import replace

import pandas as pd

from hbfl.feedback.columns import as_text, listed
from hbfl.feedback.formats.records import name_answer
from hbfl.feedback.names import CRITERIA
from hbfl.feedback.options import Unreadable
from hbfl.feedback.values import to_numbers, unanswered
from hbfl.io.tables import Table, column_key

_SUMMARY = "(?:mean|median|average|avg|sum|total|sd|std)"  # of a row or of a column
_NOT_A_RATER = re.compile(
    rf"|#|no\.?|nr\.?|number|row|index|unnamed.*|{_SUMMARY}"
    r"|comments?|notes?|remarks?|date|time|timestamp|domain|genre|(.*_)?(id|length|words|tokens)"
)
# Words that name what a column measures, rather than who filled it in.
_MEASURES = re.compile(
    rf"{CRITERIA}|difficulty|confidence|errors?|severity|{_SUMMARY}|stdev|variance|majority|consensus"
    r"|final|seconds|secs|minutes?|duration|time|batch|session|group|order|position|length|words"
    r"|chars|system|model|engine|bleu|chrf|comet|diff|difference|agree|agreement|reward"
    r"|z|zscore|normali[sz]ed"
)
_OR_NAMES = re.compile(r"(gold|second|sec|ms|round|page|year|count|ter)[\W\d_]*")  # as in Ms Page
_EVIDENCE = 10  # rows


def rater_columns(table: Table, found: Mapping[str, int]) -> list[int]:
    """The positions of the columns whose names could be those of raters."""
    return [
        position
        for position, name in enumerate(table.rows.columns)
        if position not in found.values() and not _NOT_A_RATER.fullmatch(column_key(name))
    ]


def refuse_other_columns(table: Table, positions: list[int]) -> None:
    cells = _item_rows(table).iloc[:, positions].apply(as_text).reset_index(drop=True)
    names = list(cells.columns)
    cells.columns = pd.RangeIndex(len(names))
    worded = (re.findall(r"[^\W\d_]+", name.lower()) for name in names)
    measures = [frozenset(filter(_MEASURES.fullmatch, words)) for words in worded]
    # Where all names share a measure, as in "fluency Ann" and "fluency Bo", the rest is the rater.
    shared = frozenset.intersection(*measures)
    odd = {n: "its name is that of a measure" for n, words in enumerate(measures) if words - shared}
    alone = [n for n, name in enumerate(names) if _OR_NAMES.fullmatch(name.lower())]
    odd |= dict.fromkeys(alone if len(alone) < len(names) else [], "its name is that of a measure")
    if len(cells) >= _EVIDENCE:
        odd |= _odd_values(cells.drop(columns=list(odd)))
    if not odd:
        return
    raters = [name for number, name in enumerate(names) if number not in odd]
    reasons = "; ".join(f"{names[number]}: {why}" for number, why in odd.items())
    raise Unreadable(
        f"{table.origin} has columns that do not look like raters ({reasons}). "
        f"Its columns are: {listed(table.rows.columns)}.",
        {"raters": raters} if len(raters) > 1 else {"columns": {"rating": (raters or names)[0]}},
    )


def _odd_values(cells: pd.DataFrame) -> dict[int, str]:
    """By column, why its values are not a rater's."""
    numbers = cells.apply(to_numbers)
    odd: dict[int, str] = {}
    tops, counts = numbers.max(), numbers.count()
    for place, column in enumerate(map(int, cells.columns)):
        own, others = numbers[column].dropna(), tops.drop([column, *odd])
        if len(own) < _EVIDENCE or counts[others.index].sum() < _EVIDENCE:
            continue
        # Summaries stand at a sheet's edges. One of the columns before it ignores later summaries.
        groups = [others.index, others.index[others.index < column]]
        groups = groups if min(place, len(tops) - place) <= _EVIDENCE else []
        if found := next(filter(None, (_summary(own, numbers[list(g)]) for g in groups)), None):
            odd[column] = f"it is the {found} of the others"
        elif own.quantile(0.8) > 2 * abs(others.median()) and own.max() > others.max():
            odd[column] = "it is on another scale"
        elif own.is_monotonic_increasing and _unrelated(own, numbers[others.index]):
            odd[column] = "it only counts up, or never changes"
    answered = ~cells.apply(unanswered)
    if numbers.count().sum() > answered.to_numpy().sum() / 2:
        worded = answered.any() & (numbers.count() == 0)
        odd |= dict.fromkeys(map(int, cells.columns[worded]), "it holds no number")
    return odd


def _unrelated(own: pd.Series[float], rest: pd.DataFrame) -> bool:
    """A sheet may well be sorted by one rater, with whom the others then agree."""
    enough = len(own) >= 3 * _EVIDENCE
    return enough and (own.nunique() == 1 or not own.corr(rest.mean(axis=1)) > 0.3)


def _summary(own: pd.Series[float], rest: pd.DataFrame) -> str | None:
    names = "mean", "median", "sum", "min", "max", "std"
    found = pd.DataFrame({name: getattr(rest.loc[own.index], name)(axis=1) for name in names})
    errors = found.assign(range=found["max"] - found["min"]).sub(own, axis=0).abs()
    disputed, close = (found["std"] > 0).sum(), errors.lt(0.051).all()
    close["rounded mean"] = bool(disputed >= 5 * _EVIDENCE and errors["mean"].lt(0.501).all())
    return str(close.idxmax()) if disputed >= _EVIDENCE and close.any() else None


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
    parts = [items.assign(rater=cells.columns[i], answer=as_text(cells.iloc[:, i])) for i in raters]
    rows = pd.concat(parts).sort_index(kind="stable")
    rows = rows[rows["answer"] != ""]
    return replace(table, rows=name_answer(rows, ["answer"]))
