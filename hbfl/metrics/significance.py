"""Is a difference between two systems more than chance?"""

import torch

from hbfl.metrics.corpus import CorpusMetric


def paired_p_value(a: CorpusMetric, b: CorpusMetric, trials: int = 10_000, seed: int = 0) -> float:
    """Two-sided approximate randomisation: swap the systems' outputs sentence by sentence."""
    generator = torch.Generator().manual_seed(seed)
    gaps = b.statistics - a.statistics
    total_a, total_b = a.statistics.sum(0), b.statistics.sum(0)
    observed = abs(a.from_totals(total_a) - b.from_totals(total_b))
    as_large = 0
    for _ in range(trials):
        moved = torch.randint(2, (len(gaps),), generator=generator, dtype=gaps.dtype) @ gaps
        as_large += abs(a.from_totals(total_a + moved) - b.from_totals(total_b - moved)) >= observed
    return (as_large + 1) / (trials + 1)
