"""Reading a rater's answer: a number, a label or a preference. No answer becomes NaN."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from hbfl.io import UserError
from hbfl.io.tables import column_key

# Given the row's position and what is wrong with it, the error to raise.
Blame = Callable[[int, str], UserError]

NO_ANSWER = {"", "na", "n/a", "#n/a", "nan", "null", "-", "\u2013", "\u2014", "skip", "skipped"}
PREFERENCES = {
    **dict.fromkeys(["a", "left", "translation_a", "a_is_better", "a_better"], 1.0),
    **dict.fromkeys(["b", "right", "translation_b", "b_is_better", "b_better"], -1.0),
    **dict.fromkeys(["tie", "tied", "equal", "same", "draw", "=", "no_preference"], 0.0),
}
# A bare hyphen is no label: 3-May is what a spreadsheet makes of 3.5.
_LABELLED = r"^(\d+)(?:\s*[:=(]\s*|\s+[-\u2013]\s*|[-\u2013]\s+)[^\W\d].*"


def unanswered(cells: "pd.Series[str]") -> "pd.Series[bool]":
    return cells.str.lower().isin(NO_ANSWER)


def all_preferences(answers: Iterable[object]) -> bool:
    given = {column_key(answer) for answer in answers if answer is not None}
    given -= set(map(column_key, NO_ANSWER))
    return bool(given) and given <= PREFERENCES.keys()


def read_preferences(cells: "pd.Series[str]", blame: Blame) -> "pd.Series[float]":
    values = cells.map({cell: PREFERENCES.get(column_key(cell), np.nan) for cell in set(cells)})
    _refuse(values.isna() & ~unanswered(cells), cells, blame, "is not a, b or tie.")
    return values.astype(float)


def to_numbers(cells: "pd.Series[str]") -> "pd.Series[float]":
    """NaN where a cell is not a number. Reads decimal commas, and scale labels like `4 - good`."""
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    rest = cells[values.isna()].str.normalize("NFKC").str.translate({0x2212: "-", ord(","): "."})
    rest = rest.str.replace(_LABELLED, r"\1", regex=True)
    values[values.isna()] = pd.to_numeric(rest, errors="coerce").to_numpy(float)
    return values.where(np.isfinite(values))


def read_numbers(cells: "pd.Series[str]", blame: Blame) -> "pd.Series[float]":
    values = to_numbers(cells)
    hint = "is not a number. For labels, set ratings.level=nominal."
    _refuse(values.isna() & ~unanswered(cells), cells, blame, hint)
    commas = cells.str.contains(",", regex=False)
    thousands = cells[commas].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
    if thousands.all() and (values[~commas].abs() >= 100).any():
        _refuse(commas, cells, blame, "may hold a decimal comma or a thousands separator.")
    return values


def _refuse(bad: "pd.Series[bool]", cells: "pd.Series[str]", blame: Blame, problem: str) -> None:
    if bad.any():
        position = int(bad.to_numpy().argmax())
        raise blame(position, f"{cells.iloc[position][:60]!r} {problem}")
