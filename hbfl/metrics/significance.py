"""How far a score could move with other test sentences, and whether a difference is chance."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from hbfl.metrics.scorer import Scorer, Statistics

_AT_ONCE = 100  # resamples in one matrix product


def interval(
    scorer: Scorer, rows: Statistics, samples: int = 1000, seed: int = 0
) -> tuple[float, float]:
    """95%, by resampling sentences."""
    random, count = np.random.default_rng(seed), len(rows)
    copies = (np.bincount(random.integers(count, size=count), None, count) for _ in range(samples))
    scores = [scorer.score(totals.tolist()) for totals in _totals(copies, rows)]
    low, high = np.percentile(scores, [2.5, 97.5])
    return float(low), float(high)


def paired_p_value(
    scorer: Scorer, a: Statistics, b: Statistics, trials: int = 10_000, seed: int = 0
) -> float:
    """Two-sided approximate randomisation: swap the systems' outputs sentence by sentence."""
    random, total_a, total_b = np.random.default_rng(seed), a.sum(0), b.sum(0)
    if not len(gaps := (b - a)[(a != b).any(1)]):
        return 1.0

    def difference(moved: Statistics) -> float:
        first, second = (total_a + moved).tolist(), (total_b - moved).tolist()
        return abs(scorer.score(first) - scorer.score(second))

    observed = difference(np.zeros(a.shape[1])) - 1e-9  # a tie must survive rounding
    swaps = (random.integers(2, size=len(gaps), dtype=bool) for _ in range(trials))
    return (sum(difference(moved) >= observed for moved in _totals(swaps, gaps)) + 1) / (trials + 1)


def _totals(weights: Iterator[Statistics], rows: Statistics) -> Iterator[Statistics]:
    rows = rows.astype(float)
    while block := list(islice(weights, _AT_ONCE)):
        yield from np.array(block, float) @ rows
