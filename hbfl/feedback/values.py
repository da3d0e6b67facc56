"""Reading a rater's answer: a number, a label or a preference. No answer becomes NaN."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from hbfl.feedback.columns import holds_text, label_key, listed
from hbfl.feedback.label_hints import Guess, guess_scale, guess_sides
from hbfl.feedback.options import Unreadable
from hbfl.io import UserError

# Given the row's position and what is wrong with it, the error to raise.
Blame = Callable[[int, str], UserError]
Labels = Mapping[str, Sequence[str]]  # a file's own answers for a, b, tie, skip and scale
NO_ANSWER = {"", "na", "n/a", "#n/a", "nan", "null", "-", "\u2013", "\u2014", "skip", "skipped"}
_SIGNS = {"a": 1.0, "b": -1.0, "tie": 0.0}
_SIDE = re.compile(
    r"(?:(?:prefer|model|system|translation|response|completion|output|option|answer|sentence)_?)*"
    r"(a|b|left|right|top|bottom|first|second|(?<=\D)[12])"
    r"(?:_(?:is|much|slightly|somewhat|clearly|significantly|far))*"
    r"(?:_(?:better|best|winner|wins|preferred|(worse)))?"
)
_TIE = re.compile(
    r"=|(tie|tied|draw|equal|equally|same|similar|both|neither|about_the_same)(_.*)?"
    r"|no_(preference|difference)"
)
_YES = {"yes", "true", "y", "up", "thumbs_up", "\U0001f44d", "\u2713", "\u2714", "\u2705"}
_NO = {"no", "false", "n", "down", "thumbs_down", "\U0001f44e", "\u2717", "\u2718", "\u274c"}
_EMOJI_VARIANTS = re.compile("[\ufe0f\U0001f3fb-\U0001f3ff]")
# A bare hyphen is no label: 3-May is what a spreadsheet makes of 3.5.
_LABELLED = re.compile(r"^(\d+)(?:\s*[:=(]\s*|\s+[-\u2013]\s*|[-\u2013]\s+)[^\W\d].*", re.S)
_WITH_UNIT = re.compile(r"([\d.]+)\s*(?:(%)|(?:/|out of)\s*(\d+)|stars?|\u2605)", re.I)
_STARS = re.compile("([\u2605\u2b50]+)\u2606*")


def unanswered(cells: pd.Series[str], labels: Labels | None = None) -> pd.Series[bool]:
    own = {label_key(name): kind for kind, names in (labels or {}).items() for name in names}
    kinds = {c: own.get(label_key(c), "skip" * (c.lower() in NO_ANSWER)) for c in set(cells)}
    return cells.isin([cell for cell, kind in kinds.items() if kind == "skip"])


def preference(answer: object) -> float | None:
    """1 if the words say that a is better, -1 for b and 0 for a tie."""
    if side := _SIDE.fullmatch(key := label_key(answer)):
        return 1.0 if (side[1] in ("a", "left", "top", "first", "1")) != bool(side[2]) else -1.0
    return 0.0 if _TIE.fullmatch(key) else None


def all_preferences(answers: Iterable[object]) -> bool:
    given = {str(answer).strip().lower() for answer in answers if answer is not None} - NO_ANSWER
    return bool(given) and all(preference(answer) is not None for answer in given)


def read_preferences(
    cells: pd.Series[str], blame: Blame, labels: Labels, systems: pd.DataFrame | None = None
) -> pd.Series[float]:
    """An answer may also name the better of the row's two `systems`."""
    own = {label_key(name): _SIGNS[k] for k in _SIGNS for name in labels.get(k, ())}
    answers = cells.mask(blank := unanswered(cells, labels), "")
    meanings = {cell: own.get(label_key(cell), preference(cell)) for cell in set(answers) - {""}}
    # Beside other numbers, or alone, each of these may mean something else.
    if {cell for cell, sign in meanings.items() if sign != 0} == {"1", "2"} and not own:
        meanings |= {"1": 1.0, "2": -1.0}
    values = answers.map(meanings).astype(float)
    if systems is not None and not own:
        a, b = (answers.to_numpy()[:, None] == systems.to_numpy()).T
        named = values.mask((a | b) & ~blank, a * 1.0 - b)
        if (a | b | (values == 0) | blank).all():
            if (torn := values.notna() & (named != values)).any():
                sides = {k: sorted(set(cells[values == _SIGNS[k]])) for k in "ab"}
                guess = (
                    "Check that it is the side.",
                    {"labels": {k: v for k, v in sides.items() if v}},
                )
                raise _refusal(torn, cells, blame, "may name a side or a system.", guess)
            values = named
    if (unknown := values.isna() & ~blank).any():
        raise _refusal(
            unknown, cells, blame, "is not a, b or tie.", guess_sides(cells, values, unknown)
        )
    return values


def to_numbers(cells: pd.Series[str]) -> pd.Series[float]:
    """NaN where a cell is no number. Reads 3,5 and `4 - good`, 4/5, 80%, stars, and yes or no."""
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    if len(rest := cells[values.isna()]):
        texts = {cell: _EMOJI_VARIANTS.sub("", cell) for cell in set(rest)}
        answers = {label_key(text) for text in texts.values() if text.lower() not in NO_ANSWER}
        if answers <= _YES | _NO and values.isna().all():
            signs = dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, 0)
            found = [signs.get(label_key(text)) for text in texts.values()]
        else:
            found = list(map(_numeral, texts.values()))
        numerals = rest.map(dict(zip(texts, found, strict=True)))
        values[values.isna()] = pd.to_numeric(numerals, errors="coerce").to_numpy(float)
    return values.where(np.isfinite(values))


def _numeral(text: str) -> Any:
    if stars := _STARS.fullmatch(text):
        return len(stars[1])
    text = normalize("NFKC", text).translate({0x2212: "-", ord(","): "."})
    return found[1] if (found := _WITH_UNIT.fullmatch(text) or _LABELLED.match(text)) else text


def read_numbers(
    cells: pd.Series[str], blame: Blame, labels: Labels | None = None
) -> pd.Series[float]:
    answers = cells.mask(blank := unanswered(cells, labels), "")
    if scale := (labels or {}).get("scale"):
        steps = {label_key(name): step for step, name in enumerate(scale, 1)}
        values = answers.map({cell: steps.get(label_key(cell)) for cell in set(answers)})
    else:
        values = to_numbers(answers)
        _refuse_ambiguous(answers, values, blame)
    if (unknown := values.isna() & ~blank).any():
        problem = "is not in ratings.labels.scale." if scale else "is not a number."
        guess = ("", {}) if holds_text(cells) else guess_scale(cells, values, unknown)
        raise _refusal(unknown, cells, blame, problem, guess)
    return values.astype(float)


def _refuse_ambiguous(cells: pd.Series[str], values: pd.Series[float], blame: Blame) -> None:
    distinct = set(cells)
    units = filter(None, map(_WITH_UNIT.fullmatch, distinct))
    tops = {unit[0]: unit[3] or "100" for unit in units if unit[2] or unit[3]}
    if len(set(tops.values())) > 1:
        top = cells.map(tops)
        odd = top.notna() & (top != top.dropna().iloc[0])
        raise _refusal(odd, cells, blame, "is on another scale than the ratings before it.")
    if (
        "100" in tops.values()
        and (shares := values.between(0, 1, "neither") & ~cells.isin(tops)).any()
    ):
        raise _refusal(shares, cells, blame, "may be a share, beside percentages.")
    commas = cells.isin([cell for cell in distinct if "," in cell])
    thousands = cells[commas].str.fullmatch(r"-?[1-9]\d{0,2},\d{3}")
    if commas.any() and thousands.all() and (values[~commas].abs() >= 100).any():
        raise _refusal(commas, cells, blame, "may hold a decimal comma or a thousands separator.")


def _refusal(
    bad: pd.Series[bool],
    cells: pd.Series[str],
    blame: Blame,
    problem: str,
    guess: Guess = ("", {}),
) -> UserError:
    remark, changes = guess
    position = int(bad.to_numpy().argmax())
    seen = f" Answers seen: {listed(cells[cells != ''].value_counts().index, 20)}. {remark}"
    error = blame(position, f"{cells.iloc[position][:60]!r} {problem}{seen * bool(remark)}")
    return Unreadable(str(error), changes)
