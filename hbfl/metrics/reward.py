"""Any function of sources and translations as a metric: the mean of its scores."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hbfl.metrics.scorer import Statistics


class RewardScorer(NamedTuple):
    """It is given the sources where other metrics are given references."""

    reward: Callable[[Sequence[str], Sequence[str]], ArrayLike]
    signature: str

    def statistics(self, texts: Sequence[str], sources: Sequence[str], /) -> Statistics:
        scores = np.asarray(self.reward(list(sources), list(texts)), float)
        return np.column_stack([scores, np.ones_like(scores)])

    def score(self, totals: Sequence[float]) -> float:
        return totals[0] / totals[1]
