"""How far a score could move with other test sentences, and whether a difference is chance."""

import numpy as np

from hbfl.metrics.scorer import Scorer, Statistics


def interval(
    scorer: Scorer, rows: Statistics, samples: int = 1000, seed: int = 0
) -> tuple[float, float]:
    """95%, by resampling sentences."""
    random, count, rows = np.random.default_rng(seed), len(rows), rows.astype(float)
    copies = (np.bincount(random.integers(count, size=count), None, count) for _ in range(samples))
    low, high = np.percentile([scorer.score((c @ rows).tolist()) for c in copies], [2.5, 97.5])
    return float(low), float(high)


def paired_p_value(
    scorer: Scorer, a: Statistics, b: Statistics, trials: int = 10_000, seed: int = 0
) -> float:
    """Two-sided approximate randomisation: swap the systems' outputs sentence by sentence."""
    random, total_a, total_b = np.random.default_rng(seed), a.sum(0), b.sum(0)
    gaps = (b - a)[(a != b).any(1)].astype(float)

    def difference(swapped: Statistics) -> float:
        moved = swapped @ gaps
        return abs(
            scorer.score((total_a + moved).tolist()) - scorer.score((total_b - moved).tolist())
        )

    observed = difference(np.zeros(len(gaps))) - 1e-9  # a tie must survive rounding
    swaps = (random.integers(2, size=len(gaps), dtype=bool) for _ in range(trials))
    return (sum(difference(swapped) >= observed for swapped in swaps) + 1) / (trials + 1)
