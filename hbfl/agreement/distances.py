"""Disagreement from per-group sums, in time and memory linear in the values."""

from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Level = Literal["nominal", "ordinal", "interval", "ratio"]
Codes = NDArray[np.int64]  # small non-negative numbers that name items or raters
Floats = NDArray[np.floating]


def codes(labels: pd.Series[str] | NDArray[np.generic]) -> Codes:
    return pd.factorize(labels)[0].astype(np.int64)


def combine(first: Codes, second: Codes) -> Codes:
    """One code for each combination of two."""
    return codes(first * (second.max(initial=0) + 1) + second)


def pairable(units: Codes) -> NDArray[np.bool_]:
    """Which values have another of the same unit to be compared with."""
    return np.bincount(units)[units] > 1


def mean_distance(groups: Codes, values: Floats, nominal: bool) -> Floats:
    """Each value's mean distance to the other values of its group, which must have some.

    The distance is the squared difference, or for nominal values 1 where they differ.
    """
    size = np.bincount(groups)[groups]
    if nominal:
        alike = combine(groups, codes(values))
        return (size - np.bincount(alike)[alike]) / (size - 1)
    squares = np.square(values - np.bincount(groups, values)[groups] / size)
    distances: Floats = (size * squares + np.bincount(groups, squares)[groups]) / (size - 1)
    return distances


def disagreement(
    units: Codes, values: Floats, level: Level, pools: Codes | None = None
) -> tuple[Floats, Floats]:
    """Each pairable value's observed distance, within its unit, and that expected by chance.

    Chance draws from the value's pool: by default, all values. The ordinal distance of two
    values is the interval distance of their mid-ranks. Ratio values are treated as interval.
    """
    pools = np.zeros_like(units) if pools is None else pools
    by_pool = pd.Series(values).groupby(pools, sort=False)
    # Measuring from a pool's first value makes a constant pool exactly zero.
    scale = by_pool.rank() if level == "ordinal" else values - by_pool.transform("first")
    values = np.asarray(scale, np.float64)
    nominal = level == "nominal"
    return mean_distance(units, values, nominal), mean_distance(pools, values, nominal)
