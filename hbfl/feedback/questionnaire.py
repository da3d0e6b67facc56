"""How hard the raters found their task, from 1 to 10: the paper's Table 2."""

import re
from pathlib import Path

import pandas as pd

from hbfl.feedback.columns import ALIASES, as_text
from hbfl.feedback.values import read_numbers
from hbfl.runs.errors import UserError
from hbfl.runs.tables import column_key, read_tables

_NAMES = {
    "feedback": ["feedback", "feedback_type", "type", "task"],
    "score": ["score", "difficulty", "ease", "rating"],
}
_TYPES = {"cardinal": r"cardinal|(5|five)_?points?|ratings?", "pairwise": r"pair.*|preferences?"}


def read_questionnaire(path: Path) -> pd.DataFrame:
    """The mean, standard deviation and count of the scores, by feedback type."""
    known = {"rater", *ALIASES["rater"].split(), *_NAMES["feedback"], *_NAMES["score"]}
    table = read_tables(path, known)[0]
    keys = [column_key(name) for name in table.rows.columns]
    cells = {}
    for column, names in _NAMES.items():
        if not (present := [name for name in names if name in keys]):
            raise UserError(
                f"{path} needs the columns rater, feedback and score; {column} is missing."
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
    by_type = pd.DataFrame(answers, columns=["feedback", "score"]).groupby("feedback")["score"]
    return pd.DataFrame({"mean": by_type.mean(), "sd": by_type.std(), "raters": by_type.count()})
