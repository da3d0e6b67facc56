"""Intervals for alpha, by resampling items.

A resample is a count per item, so alpha comes from sums that were taken once.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from hbfl.agreement.alpha import alpha
from hbfl.agreement.distances import Codes, Floats, Level, codes, mean_distance, pairable
from hbfl.runs import track


def alpha_interval(
    units: Codes, values: Floats, level: Level, samples: int = 1000, seed: int = 0
) -> tuple[float, float]:
    """The 95% percentile interval. Resamples whose alpha is undefined are left out."""
    if not samples or math.isnan(alpha(units, values, level)):
        return math.nan, math.nan
    keep = pairable(units)
    units = codes(units[keep])
    statistic, items = resampled_alpha(units, values[keep], level), int(units.max()) + 1
    if items < 2:
        return math.nan, math.nan
    random = np.random.default_rng(seed)
    draws = (random.integers(items, size=items) for _ in track(range(samples), "Bootstrap"))
    alphas = np.array([statistic(np.bincount(d, minlength=items).astype(float)) for d in draws])
    low, high = np.nanpercentile(alphas, [2.5, 97.5]) if any(~np.isnan(alphas)) else alphas[[0, 0]]
    return float(low), float(high)


def resampled_alpha(units: Codes, values: Floats, level: Level) -> Callable[[Floats], float]:
    """Alpha as a function of how many copies there are of each item. All must be pairable."""
    size = np.bincount(units).astype(float)
    if level == "ratio":
        return lambda copies: alpha(*_repeat(units, values, copies), level)
    if level == "interval":
        x = (values - values.mean()) / values.std()
        within = np.bincount(units, mean_distance(units, x, nominal=False))
        sums = np.stack([within, size, np.bincount(units, x), np.bincount(units, x * x)])
        return lambda copies: _from_sums(*(sums @ copies))

    # Items by distinct values. Rows are short, so a flat list in value order multiplies fastest.
    order = np.argsort(values, kind="stable")
    places = np.stack([units[order], np.unique_inverse(values[order])[1]], dtype=np.int32)
    counts: Any = sparse.coo_array((np.ones(len(units)), tuple(places)))
    by_value = counts.T
    if level == "nominal":
        within = np.bincount(units, mean_distance(units, values, nominal=True))

        def nominal(copies: Floats) -> float:
            totals, n = by_value @ copies, size @ copies
            return _ratio(float(within @ copies), (n * n - totals @ totals) / (n - 1))

        return nominal

    def ordinal(copies: Floats) -> float:
        totals, n = by_value @ copies, size @ copies
        rank = totals.cumsum() - totals / 2
        squares = np.square(rank)
        within = 2 * (size * (counts @ squares) - (counts @ rank) ** 2) / (size - 1)
        return _from_sums(within @ copies, n, n * n / 2, totals @ squares)

    return ordinal


def _from_sums(observed: float, n: float, total: float, squares: float) -> float:
    return _ratio(observed, 2 * (n * squares - total * total) / (n - 1))


def _ratio(observed: float, expected: float) -> float:
    return float(1 - observed / expected) if expected > 1e-9 else math.nan


def _repeat(units: Codes, values: Floats, copies: Floats) -> tuple[Codes, Floats]:
    """The resample written out, each copy as a unit of its own."""
    times = copies.astype(np.int64)
    rows = np.repeat(np.arange(len(units)), times[units])
    copy = np.arange(len(rows)) - np.searchsorted(rows, rows)
    return (times.cumsum() - times)[units[rows]] + copy, values[rows]
