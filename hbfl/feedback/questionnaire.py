"""How hard the raters found their task, from 1 to 10: the paper's Table 2."""

import math
import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from hbfl.feedback.columns import as_text
from hbfl.feedback.formats import is_closing_question
from hbfl.feedback.names import ALIASES
from hbfl.feedback.values import read_numbers
from hbfl.io import UserError
from hbfl.io.tables import Table, column_key, read_tables
from hbfl.io.tables.table import WORKBOOKS, file_format
from hbfl.runs import warn

_NAMES = {
    "feedback": ["feedback", "feedback_type", "type", "task"],
    "score": ["score", "difficulty", "ease", "rating"],
}
_TYPES = {"cardinal": r"cardinal|(5|five)_?points?|ratings?", "pairwise": r"pair.*|preferences?"}
_KNOWN = {"rater", *ALIASES["rater"].split(), *_NAMES["feedback"], *_NAMES["score"]}


def read_questionnaire(path: Path) -> pd.DataFrame:
    """The mean, standard deviation and count of the scores, by feedback type."""
    return _summary(_answers(read_tables(path, _KNOWN)[0]))


def closing_answers(paths: Iterable[Path]) -> pd.DataFrame | None:
    """The same from the last sheets of a study's workbooks, given as files or folders."""
    files = [file for path in paths for file in (path.glob("[!.~]*") if path.is_dir() else [path])]
    workbooks = [file for file in files if file_format(file) in WORKBOOKS]
    answers = []
    for table in (t for file in workbooks for t in _sheets(file) if is_closing_question(t)):
        try:
            answers += [answer for answer in _answers(table) if not math.isnan(answer[1])]
        except UserError:  # no reason to hold up the ratings
            warn(f"{table.origin} has no difficulty from 1 to 10, and was left out.")
    return _summary(answers) if answers else None


def _sheets(path: Path) -> list[Table]:
    try:
        return read_tables(path, _KNOWN)
    except UserError:  # not a study's; reading the ratings reports any real fault
        return []


def _answers(table: Table) -> list[tuple[str, float]]:
    keys = [column_key(name) for name in table.rows.columns]
    cells = {}
    for column, names in _NAMES.items():
        if not (present := [name for name in names if name in keys]):
            raise UserError(
                f"{table.origin} needs the columns rater, feedback and score; {column} is missing."
            )
        cells[column] = as_text(table.rows.iloc[:, keys.index(present[0])])
    places = table.rows.index
    scores = read_numbers(cells["score"], lambda row, why: table.error(places[row], "score", why))
    answers = []
    for place, given, score in zip(places, cells["feedback"], scores, strict=True):
        types = [name for name, words in _TYPES.items() if re.fullmatch(words, column_key(given))]
        if not types:
            raise table.error(place, "feedback", f"{given!r} is not cardinal or pairwise.")
        if score < 1 or score > 10:
            raise table.error(place, "score", f"{score:g} is not from 1 to 10.")
        answers.append((types[0], score))
    return answers


def _summary(answers: list[tuple[str, float]]) -> pd.DataFrame:
    by_type = pd.DataFrame(answers, columns=["feedback", "score"]).groupby("feedback")["score"]
    return pd.DataFrame({"mean": by_type.mean(), "sd": by_type.std(), "raters": by_type.count()})
