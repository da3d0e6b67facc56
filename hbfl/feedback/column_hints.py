"""What the columns of an unknown table may be. A guess is only ever offered, never acted on."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from hbfl.feedback.columns import as_text, holds_text, listed, match_columns
from hbfl.feedback.names import CRITERIA, TEXTS
from hbfl.feedback.nesting import POSITION, all_columns, unfold
from hbfl.feedback.options import Changes, ReadOptions, Unreadable
from hbfl.feedback.values import all_preferences, preference, to_numbers, unanswered
from hbfl.feedback.where import dividing_columns
from hbfl.io.tables import Table

Columns = Mapping[str, "pd.Series[Any]"]
_SAMPLE = 2000  # rows
# Words in a column's name, the most telling first.
_CHOICES = "prefer.*|winner|best|better|choice|chosen|accept|selected"
_ANSWERS = [
    f"ratings?|scores?|stars|grade|{_CHOICES}",
    CRITERIA,
    "answer|label|judge?ment|value|da",
]
_RATERS = [
    "(worker|annotator|rater|judge|evaluator|reviewer|participant|coder|assessor)s?",
    "user|username|email|session|respondent|subject|who",
]
_SOURCES = "source|src|prompt|original|input|question"
_TRANSLATIONS = ["mt|hyp|hypothesis|translation|candidate|output", "response|completion|target|tgt"]
_IDS = ["item|segment|seg|sentence|instance|unit|hit|task|example|sample", "id|idx|index|key|uid"]
_SIDES = "a|1|first|left", "b|2|second|right"
_NO_ANSWER = "id|ids|index|time|timestamp|date|seconds|duration|mean|avg|z|std|count|length|key"
_NO_TEXT = (
    "ref|reference|comments?|feedback|notes?|reason|explanation|title|description|time|date|context"
)


def refusal(table: Table, options: ReadOptions, problem: str, changes: Changes) -> Unreadable:
    """With all columns, the answers seen, and `changes` completed by the columns that are left."""
    columns = {name: cells[:_SAMPLE] for name, cells in all_columns(table, options).items()}
    names = [name for name in columns if POSITION not in name]
    text = f"{table.origin} {problem} (found: {listed(names)})."
    found = _found(table, options)
    if changes.keys() & {"raters", "items"}:
        taken = [*changes.get("raters", []), *found.values()]
        others = {name: cells for name, cells in columns.items() if name not in taken}
        texts = _texts(others, found) if "raters" in changes else {}
        return Unreadable(text, {**changes, **({"columns": texts} if texts else {})})
    answer = found.get("rating") or found.get("preference") or _answer(columns, found)
    if not answer:
        return Unreadable(f"{text} Name the answers with ratings.columns.rating or .preference.")
    table = unfold(table, options.changed({"columns": {"rating": answer}}))
    text += (
        f" Answers seen in {answer}: {listed(as_text(columns[answer]).value_counts().index, 20)}."
    )
    guesses = _roles(table, _found(table, options), answer)
    if not {*found, *guesses} & {"item", "segment", "translation", "translation_a"}:
        return Unreadable(f"{text} Name what was rated with ratings.columns.item or .translation.")
    changes = {"columns": guesses} if guesses else {}
    if "rating" in guesses and _named([answer.rpartition(".")[2]], "ranks?|errors?|penalty"):
        changes = {**changes, "higher_is_better": False}
    return Unreadable(text, changes)


def holds_answers(cells: pd.Series[Any]) -> bool:
    """Numbers, preferences or a few short labels."""
    if not set(map(type, cells)) & {list, dict} and not holds_text(cells := cells[:_SAMPLE]):
        given = (texts := as_text(cells))[~unanswered(texts)]
        return bool(to_numbers(given).notna().mean() > 0.8 or given.nunique() <= 12)
    return False


def named_rater(columns: Columns) -> str | None:
    varied = [name for name, cells in columns.items() if cells.astype(str).nunique() > 1]
    return _named([name for name in varied if not holds_text(columns[name])], *_RATERS)


def _found(table: Table, options: ReadOptions) -> dict[str, str]:
    matches = match_columns(table, options.columns).items()
    return {column: str(table.rows.columns[places[0]]) for column, places in matches}


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])|(?=Id$)", " ", name).lower())


def _named(names: Iterable[str], *patterns: str) -> str | None:
    """The first name with a word of the first pattern; a path's last part counts most."""
    parts = [(name, name.rpartition(".")[2]) for name in names]
    parts += [(name, name) for name, _ in parts]
    matches = (
        n for p in patterns for n, part in parts if any(re.fullmatch(p, w) for w in _words(part))
    )
    return next(matches, None)


def _answer(columns: Columns, found: Mapping[str, str]) -> str | None:
    names = [
        name
        for name, cells in columns.items()
        if name not in found.values() and POSITION not in name
        if not _named([name.rpartition(".")[2]], _NO_ANSWER, _RATERS[1]) and holds_answers(cells)
        if cells.astype(str).nunique() > 1 or len(cells) == 1
    ]
    chosen = [name for name in names if all_preferences(columns[name])]
    numeric = [name for name in names if to_numbers(as_text(columns[name])).notna().any()]
    return _named(names, *_ANSWERS) or next((g[0] for g in (chosen, numeric) if len(g) == 1), None)


def _roles(table: Table, found: dict[str, str], answer: str) -> dict[str, str]:
    columns = {str(name): cells for name, cells in table.rows[:_SAMPLE].items()}
    free = {n: c for n, c in columns.items() if n not in [answer, *found.values()]}
    free = {n: c for n, c in free.items() if POSITION not in n and list not in set(map(type, c))}
    roles = _texts(free, found)
    if answer not in found.values():
        answers, known = as_text(columns[answer]), found | roles
        worded = answers.map(preference).notna().mean() > 0.5
        paired = "translation_a" in known and (_named([answer], _CHOICES) or _side(answer) is None)
        roles["preference" if worded or paired else "rating"] = answer
        if "rating" in roles and "translation_a" in known:  # a score for each of two sides
            roles = {role: name for role, name in roles.items() if role[:-1] != "translation_"}
            roles["translation"] = known["translation_b" if _side(answer) else "translation_a"]
    free = {name: cells for name, cells in free.items() if name not in roles.values()}
    keyed = answer.rpartition("*")[0] + "key" if "*" in answer else None
    rater = (
        keyed if answer.endswith("*") else named_rater(free) or ("key" in free and keyed) or None
    )
    if not {*found, *roles} & {"item", "segment", "translation", "translation_a"}:
        repeated = [n for n in free if n != rater and free[n].astype(str).duplicated().any()]
        varied = [name for name in repeated if free[name].astype(str).nunique() > 1]
        ids = [name for name in varied or free if _named([name.rpartition(".")[2]], _IDS[1])]
        roles |= {"item": item} if (item := _named(ids, *_IDS) or _named(varied, _IDS[0])) else {}
    if "rater" not in found and not rater:
        places = {role: list(columns).index(name) for role, name in (found | roles).items()}
        dividing = (at for at, _, criteria in dividing_columns(table, places) if not criteria)
        rater = next((str(table.rows.columns[at]) for at in dividing), None)
    return ({"rater": rater} if rater and "rater" not in found else {}) | roles


def _side(name: str) -> int | None:
    if name.isdigit():  # a position, in a table without a header
        return None
    return next(
        (n for n, side in enumerate(_SIDES) if _named([name.rpartition(".")[2]], side)), None
    )


def _texts(columns: Columns, found: Mapping[str, str]) -> dict[str, str]:
    """By their names, and else in the usual order: the source, then its translations."""
    names = [n for n, cells in columns.items() if holds_text(cells) and not _named([n], _NO_TEXT)]
    names = [n for n in names if columns[n].astype(str).nunique() > 1 or len(columns[n]) == 1]
    roles: dict[str, str | None] = {}
    if not found.keys() & set(TEXTS[1:]):
        a, b = (next((name for name in names if _side(name) == side), None) for side in (0, 1))
        if "preference" in found and not (a and b) and names[1:]:
            a, b = names[-2:]
        if a and b:
            roles = {"translation_a": a, "translation_b": b}
        elif names:
            ends = {name.rpartition(".")[2]: name for name in names}
            roles = {"translation": ends.get(_named(ends, *_TRANSLATIONS) or "", names[-1])}
    if "source" not in found:
        rest = [name for name in names if name not in roles.values()]
        roles = {"source": _named(rest, _SOURCES) or (rest[0] if len(rest) == 1 else None), **roles}
    return {role: name for role, name in roles.items() if name}
