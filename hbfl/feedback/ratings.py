"""The one shape that all ratings take once read."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hbfl.feedback.names import CHOICE

Feedback = Literal["cardinal", "pairwise"]

SIDES: dict[Feedback, list[str]] = {
    "cardinal": ["translation"],
    "pairwise": ["translation_a", "translation_b"],
}
ANSWER: dict[Feedback, str] = {"cardinal": "rating", "pairwise": "preference"}
PREFERENCE_NAMES = {1: "a", -1: "b", 0: "tie"}


@dataclass(frozen=True)
class Ratings:
    """One row per judgement, in the order given.

    `table` has `rater`, `unit` (a number per item) and `value`, and whichever of the standard
    columns the file had. Cardinal numbers have a `z_score`, taken before any filter. A pair's
    sides are in code-point order, `swapped` says where that changed them, and its value is 1 if
    side a won, -1 if it lost and 0 for a tie.
    """

    feedback: Feedback
    table: pd.DataFrame
    higher_is_better: bool = True
    numeric: bool = True  # False where the values only number the raters' labels
    skipped: Mapping[str, int] = field(default_factory=dict)  # judgements left out, by reason
    caveat: str = ""  # what the files could not tell
    corrections: Ratings | None = None  # the post-edits beside them

    @property
    def corrected(self) -> bool:
        """Whether these are post-edits: pairs that the corrected side wins."""
        return "corrected" in self.table

    @property
    def sides(self) -> list[str]:
        return SIDES[self.feedback]

    def counts(self) -> dict[str, int]:
        return {
            "ratings/rows": len(self.table),
            "ratings/raters": self.table["rater"].nunique(),
            "ratings/items": self.table["unit"].nunique(),
            "ratings/skipped": sum(self.skipped.values()),
        }

    def describe(self) -> str:
        rows, raters, items, _ = self.counts().values()
        text = f"{rows:,} {self.feedback} judgements of {items:,} item{'s' * (items != 1)}"
        if self.corrected:
            text = f"{rows:,} corrections"
        if self.table["rater"].any():
            text += f" by {raters:,} rater{'s' * (raters != 1)}"
        reasons = ", ".join(f"{count:,} {why}" for why, count in self.skipped.items())
        return "; ".join(filter(None, [text, reasons and f"skipped: {reasons}", self.caveat]))

    def where(self, keep: NDArray[np.bool_]) -> Self:
        return replace(self, table=self.table[keep].reset_index(drop=True))

    def as_given(self) -> pd.DataFrame:
        """The judgements in the standard columns, with a pair's sides as its rater saw them."""
        table = self.table
        if self.feedback == "pairwise":
            table = swap_sides(table, table["swapped"])
            table["preference"] = table["value"].map(PREFERENCE_NAMES)
        elif self.numeric:
            table = table.assign(rating=pd.to_numeric(table["value"], downcast="integer"))
        return table.drop(
            columns=["unit", "value", "swapped", "corrected", CHOICE], errors="ignore"
        )


def z_scores(table: pd.DataFrame) -> pd.Series[float]:
    """Each value in standard deviations from its rater's mean; 0 for a rater who never varies."""
    by_rater = table.groupby("rater", sort=False)["value"]
    varies = by_rater.transform("max") > by_rater.transform("min")
    z = (table["value"] - by_rater.transform("mean")) / by_rater.transform("std")
    return z.where(varies, 0.0)


def swap_sides(table: pd.DataFrame, swap: pd.Series[bool]) -> pd.DataFrame:
    swapped = {"value": table["value"].mask(swap, -table["value"])}
    for a, b in [("translation_a", "translation_b"), ("system_a", "system_b")]:
        if a in table and b in table:
            swapped |= {a: table[a].mask(swap, table[b]), b: table[b].mask(swap, table[a])}
    return table.assign(**swapped)
