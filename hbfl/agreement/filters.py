"""The rater filter and the item filter. Each scores rows from 0 to 1 and drops the low ones."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from hbfl.agreement.distances import Floats
from hbfl.agreement.judgements import Judgements, Mask

FilterName = Literal["none", "rater", "item"]
Criterion = Literal["auto", "self", "others"]

MIN_EVIDENCE = 10  # repeated or shared items that it takes to judge a rater
_MIN_SHARED = 30  # items that a point of a curve must rest on; alpha on fewer is mostly noise


def choose_criterion(judgements: Judgements, criterion: Criterion) -> Criterion:
    """`auto` is the paper's self-agreement, unless most raters have too few repeats for it."""
    if criterion != "auto":
        return criterion
    _, repeats = judgements.self_agreement()
    return "self" if (repeats >= MIN_EVIDENCE).mean() >= 0.5 else "others"


def rater_scores(judgements: Judgements, criterion: Criterion) -> Floats:
    """Each rater's agreement by `criterion`, or else by the other; NaN with too little of both."""
    own, others = (
        np.where(evidence >= MIN_EVIDENCE, alphas, np.nan)
        for alphas, evidence in (judgements.self_agreement(), judgements.agreement_with_others())
    )
    first, second = (own, others) if criterion == "self" else (others, own)
    return np.where(np.isnan(first), second, first).clip(0, 1)


def item_scores(judgements: Judgements) -> Floats:
    """1 - variance, with variances scaled to [0, 1]; NaN for an item with one rater."""
    variance = pd.Series(judgements.item_variance())
    span = variance.max() - variance.min()
    scaled = (variance - variance.min()) / (span if span > 1e-12 else np.inf)
    return (1 - scaled).round(12).to_numpy()  # equal variances must fall on the same side


@dataclass(frozen=True)
class Filter:
    """Scores per rater or per item. Those without a score are always kept."""

    name: FilterName
    criterion: Criterion
    judgements: Judgements
    scores: Floats

    @classmethod
    def of(cls, judgements: Judgements, name: FilterName, criterion: Criterion = "auto") -> Self:
        if name == "rater":
            criterion = choose_criterion(judgements, criterion)
            return cls(name, criterion, judgements, rater_scores(judgements, criterion))
        unscored = np.full(judgements.units.max() + 1, np.nan)
        return cls(
            name, criterion, judgements, item_scores(judgements) if name == "item" else unscored
        )

    def default_threshold(self) -> float:
        """Raters: half the upper quartile's agreement. Items: the most disputed fifth, at most.

        So a quarter of the raters, or four fifths of the items, always stay.
        """
        known = self.scores[~np.isnan(self.scores)]
        if not len(known):
            return 0.0
        if self.name == "rater":
            threshold = np.quantile(known, 0.75, method="lower") / 2
        else:
            threshold = np.quantile(known, 0.2, method="lower")
        return float(np.floor(threshold * 1000) / 1000)

    def thresholds(self) -> Floats:
        """An even grid and, as a few outliers can squeeze items together, their deciles."""
        known = self.scores[~np.isnan(self.scores)]
        deciles = np.quantile(known, np.arange(1, 10) / 10) if len(known) else known
        return np.union1d(np.arange(21) / 20, np.round(deciles, 4) if self.name == "item" else [])

    def keep(self, threshold: float) -> Mask:
        """Which rows stay."""
        owners = self.judgements.raters if self.name == "rater" else self.judgements.units
        return ~(self.scores < threshold)[owners]

    def curve(self, thresholds: Floats, shuffles: int, seed: int) -> pd.DataFrame:
        """Figure 1: alpha and the share of rows kept, and their means on shuffled ratings.

        Filtering raises alpha by selection alone, and the shuffled ratings show by how much.
        """
        random = np.random.default_rng(seed)
        controls = pd.concat(
            Filter.of(self.judgements.shuffled(random), self.name, self.criterion)._sweep(
                thresholds
            )
            for _ in range(shuffles)
        ).groupby(level=0)
        control = controls.mean().where(controls.count() > shuffles / 2)
        return self._sweep(thresholds).join(control.add_suffix("_shuffled")).reset_index()

    def _sweep(self, thresholds: Floats) -> pd.DataFrame:
        alphas: dict[int, float] = {}  # by rows kept: many thresholds keep the same ones
        enough = min(_MIN_SHARED, self.judgements.shared_items() // 2)
        points = []
        for keep in map(self.keep, thresholds):
            kept = int(keep.sum())
            if kept not in alphas:
                steady = self.judgements.shared_items(keep) >= enough
                alphas[kept] = self.judgements.alpha(keep) if steady else np.nan
            points.append((alphas[kept], kept / len(keep)))
        return pd.DataFrame(points, pd.Index(thresholds, name="threshold"), ["alpha", "kept"])
