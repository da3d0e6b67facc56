"""What unknown answers may mean. A guess is only ever offered, never acted on.

Each function takes the answers, the values of those that could be read, and where the rest are.
"""

import pandas as pd

from hbfl.feedback.options import Changes
from hbfl.io.tables import column_key

Guess = tuple[str, Changes]  # a remark, and the options
_WORDED_SCALE = (
    "terrible awful very_bad very_poor strongly_disagree unacceptable incorrect reject bad poor "
    "low disagree somewhat_disagree neutral medium fair average ok okay acceptable somewhat_agree "
    "agree good high correct accept very_good strongly_agree great excellent perfect"
)


def _strays(
    cells: pd.Series[str], values: pd.Series[float], unknown: pd.Series[bool]
) -> Guess | None:
    """A few odd answers among readable ones."""
    rare = unknown.sum() <= max(1, values.count() / 50) and values.count() >= 4
    if not rare or cells[unknown].nunique() > 20:
        return None
    skip = sorted(set(cells[unknown]))
    return "Correct the odd ones, or skip them.", {"labels": {"skip": skip}}


def guess_sides(cells: pd.Series[str], values: pd.Series[float], unknown: pd.Series[bool]) -> Guess:
    """Unknown answers in their order: the first half for a, and the last for b."""
    if strays := _strays(cells, values, unknown):
        return strays
    answers = sorted(set(cells[unknown]))
    numbers = pd.to_numeric(pd.Series(answers), errors="coerce")
    if numbers.notna().all():
        answers = [answers[place] for place in numbers.argsort()]
    elif len(answers) != 2:
        answers = []
    if len(answers) < 2 or len(answers) > 11 or (values.abs() == 1).any():
        return "Say what they mean with ratings.labels.a, .b, .tie and .skip.", {}
    if answers == ["0", "1", "2"]:
        answers = ["1", "0", "2"]
    half = len(answers) // 2
    labels = {"a": answers[:half], "b": answers[-half:], "tie": answers[half:-half]}
    remark = f"Check that {answers[0]} means a and {answers[-1]} means b, or else swap the labels."
    return remark, {"labels": {name: group for name, group in labels.items() if group}}


def guess_scale(cells: pd.Series[str], values: pd.Series[float], unknown: pd.Series[bool]) -> Guess:
    if strays := _strays(cells, values, unknown):
        return strays
    answers = {column_key(cell): cell for cell in cells[unknown]}
    if values.count():
        return "Correct them, or list them in ratings.labels.skip.", {}
    scale = [answers[word] for word in _WORDED_SCALE.split() if word in answers]
    if len(scale) == len(answers) > 1:
        return "Check that the scale runs from worst to best.", {"labels": {"scale": scale}}
    remark = "If they have an order, list them from worst to best in ratings.labels.scale."
    repeated = 1 < len(answers) <= min(20, unknown.sum() / 2)
    return remark, {"level": "nominal"} if repeated else {}
