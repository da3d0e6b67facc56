"""How well rewards follow held-out judgements: the paper's Table 3, with intervals."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from hbfl.feedback.targets import translations

Values = NDArray[np.floating]


def spearman(x: ArrayLike, y: ArrayLike) -> float:
    """NaN where either side is constant."""
    a, b = np.asarray(x, float), np.asarray(y, float)
    if len(a) < 2 or np.ptp(a) == 0 or np.ptp(b) == 0:
        return math.nan
    return float(np.corrcoef(stats.rankdata(a), stats.rankdata(b))[0, 1])


def pair_accuracy(margin: ArrayLike, wins: ArrayLike, losses: ArrayLike) -> float:
    """The share of decided judgements for the side with more reward; equal rewards get half."""
    first = (np.sign(np.asarray(margin, float)) + 1) / 2
    won, lost = np.asarray(wins, float), np.asarray(losses, float)
    decided = won.sum() + lost.sum()
    return float((first @ won + (1 - first) @ lost) / decided) if decided else math.nan


class Statistic(NamedTuple):
    """A statistic of the columns of `rows`, which are indexed by source sentence."""

    function: Callable[..., float]
    rows: pd.DataFrame

    def value(self) -> float:
        return self.function(*self.rows.to_numpy(float).T)

    def interval(self, samples: int = 500, seed: int = 0) -> tuple[float, float]:
        """95%, by resampling sources: the translations of one source are not independent."""
        sources, distinct = self.rows.index.factorize()
        count, columns = len(distinct), self.rows.to_numpy(float).T
        if count < 2 or math.isnan(self.value()):
            return math.nan, math.nan
        draws = np.random.default_rng(seed).multinomial(count, [1 / count] * count, samples)
        values = [self.function(*columns.repeat(copies[sources], axis=1)) for copies in draws]
        low, high = np.nanpercentile(values, [2.5, 97.5])
        return float(low), float(high)


def judged(targets: pd.DataFrame, rewards: Values) -> pd.DataFrame:
    """The `target` beside its `prediction`: the reward [rows, sides], or for pairs its margin."""
    prediction = rewards[:, 0] - rewards[:, 1] if rewards.shape[1] == 2 else rewards[:, 0]
    return targets.assign(prediction=prediction).set_index("source")


def statistics(
    targets: pd.DataFrame, rewards: Values, ter: Values | None
) -> Iterator[tuple[str, Statistic]]:
    """For rows of `training_targets`, with rewards and sentence TER [rows, sides].

    For pairs, the human correlation is that of the reward margin with the share Q. For ratings,
    pair accuracy is over differently rated translations of one source.
    """
    rows = judged(targets, rewards)
    rated = rows[["prediction", "target"]]
    if "wins" in rows:
        pairs = rows[["prediction", "wins", "losses"]]
        mirrored = rated.assign(prediction=-rated["prediction"], target=1 - rated["target"])
        rated = pd.concat([rated, mirrored])  # so that the order of the sides plays no part
    else:
        both = rated.merge(rated, on="source", suffixes=("", "_b")).query("target > target_b")
        pairs = (both["prediction"] - both["prediction_b"]).to_frame().assign(wins=1, losses=0)
    yield "spearman_human", Statistic(spearman, rated)
    yield "pair_accuracy", Statistic(pair_accuracy, pairs)
    if ter is not None:
        texts = translations(targets).assign(reward=rewards.T.flatten(), ter=ter.T.flatten())
        texts = texts.drop_duplicates(["source", "text"]).set_index("source")
        yield "spearman_ter", Statistic(spearman, texts[["reward", "ter"]].dropna())
