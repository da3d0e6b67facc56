"""The one shape that all ratings take once read."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

Feedback = Literal["cardinal", "pairwise"]

TRANSLATION_COLUMNS: dict[Feedback, list[str]] = {
    "cardinal": ["translation"],
    "pairwise": ["translation_a", "translation_b"],
}


@dataclass(frozen=True)
class Ratings:
    """One row per judgement, in the order given.

    `table` always has `rater`, `item` and `value`, and the text columns that the file had. A
    higher value is better. For a pair it is 1 if `translation_a` won, -1 if it lost and 0 for a
    tie, with the two sides in code-point order.
    """

    feedback: Feedback
    table: pd.DataFrame

    @property
    def sides(self) -> list[str]:
        return TRANSLATION_COLUMNS[self.feedback]

    def counts(self) -> dict[str, int]:
        return {
            "ratings/rows": len(self.table),
            "ratings/raters": self.table["rater"].nunique(),
            "ratings/items": self.table["item"].nunique(),
        }
