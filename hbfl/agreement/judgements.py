"""Ratings as arrays, and the agreement of each rater and item."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hbfl.agreement.alpha import alpha
from hbfl.agreement.distances import Codes, Floats, Level, codes, combine, disagreement, pairable
from hbfl.feedback.ratings import Ratings

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Judgements:
    """Inter-rater figures use each rater's `first` judgement of an item; repeats give intra."""

    raters: Codes  # numbered in order of first appearance
    units: Codes
    values: Floats
    level: Level
    rater_units: Codes  # one code per rater and item
    first: Mask

    @classmethod
    def of(cls, ratings: Ratings, level: Level, normalize: bool = False) -> Self:
        """`normalize` takes z-scores where they have a meaning: see `can_normalize`."""
        table = ratings.table
        raters, units = codes(table["rater"]), codes(table["unit"].to_numpy())
        column = "z_score" if normalize and can_normalize(ratings, level) else "value"
        rater_units = combine(raters, units)
        first = ~pd.Series(rater_units).duplicated().to_numpy()
        return cls(raters, units, table[column].to_numpy(float), level, rater_units, first)

    def compared(self, keep: Mask | None = None) -> tuple[Codes, Floats]:
        """The units and values that inter-rater alpha compares, among the rows to `keep`."""
        rows = self.first if keep is None else self.first & keep
        return self.units[rows], self.values[rows]

    def alpha(self, keep: Mask | None = None) -> float:
        return alpha(*self.compared(keep), self.level)

    def shared_items(self, keep: Mask | None = None) -> int:
        return int((np.bincount(self.compared(keep)[0]) > 1).sum())

    def shuffled(self, random: np.random.Generator) -> Self:
        """Each rater's own values dealt to their items at random: their habits, but no signal."""
        order = random.permutation(len(self.values))
        values = np.empty_like(self.values)
        dealt = order[np.argsort(self.raters[order], kind="stable")]
        values[np.argsort(self.raters, kind="stable")] = self.values[dealt]
        return replace(self, values=values)

    def self_agreement(self) -> tuple[Floats, Codes]:
        """Per rater: intra-rater alpha, and the number of items they judged more than once."""
        rows = pairable(self.rater_units)
        raters, units, values = self.raters[rows], self.rater_units[rows], self.values[rows]
        alphas = self._per_rater(raters, *disagreement(units, values, self.level, pools=raters))
        if self.level == "ratio":
            for rater in np.unique(raters):
                alphas[rater] = alpha(
                    codes(units[raters == rater]), values[raters == rater], "ratio"
                )
        return alphas, np.bincount(self.raters[rows & self.first], minlength=len(alphas))

    def agreement_with_others(self) -> tuple[Floats, Codes]:
        """Per rater: alpha's formula over their judgements only, and their shared items."""
        rows = self.shared_rows()
        raters = self.raters[rows]
        alphas = self._per_rater(
            raters, *disagreement(self.units[rows], self.values[rows], self.level)
        )
        return alphas, np.bincount(raters, minlength=len(alphas))

    def item_variance(self) -> Floats:
        """Per item: the sample variance (for labels, half the share of differing pairs), or NaN."""
        rows = self.shared_rows()
        level: Level = "nominal" if self.level == "nominal" else "interval"
        observed, _ = disagreement(self.units[rows], self.values[rows], level)
        items = int(self.units.max()) + 1
        return _divide(*(np.bincount(self.units[rows], w, items) for w in (observed / 2, None)))

    def shared_rows(self) -> Codes:
        """The rows that are first judgements of items that several raters judged."""
        rows = np.flatnonzero(self.first)
        return rows[pairable(self.units[rows])]

    def _per_rater(self, raters: Codes, observed: Floats, expected: Floats) -> Floats:
        count = int(self.raters.max()) + 1
        return 1 - _divide(*(np.bincount(raters, part, count) for part in (observed, expected)))


def can_normalize(ratings: Ratings, level: Level) -> bool:
    """Preferences and labels have no scale to shift, and z-scores lose a ratio scale's zero."""
    return "z_score" in ratings.table and level in {"interval", "ordinal"}


def _divide(top: NDArray[np.number], bottom: NDArray[np.number]) -> Floats:
    quotient: Floats = np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)
    return quotient
