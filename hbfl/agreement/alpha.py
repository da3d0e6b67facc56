"""Krippendorff's alpha = 1 - observed disagreement / expected disagreement."""

import math

import krippendorff
import numpy as np

from hbfl.agreement.distances import Codes, Floats, Level, codes, disagreement, pairable
from hbfl.io import UserError

RATIO_LIMIT = 10_000_000  # items times distinct values squared; the package needs 24 bytes each


def alpha(units: Codes, values: Floats, level: Level = "interval") -> float:
    """Alpha of `values`, of which those with the same unit should agree. NaN if undefined."""
    keep = pairable(units)
    units, values = units[keep], values[keep]
    if not len(values) or values.min() == values.max():
        return math.nan
    if level == "ratio":
        return _ratio_alpha(codes(units), values)
    observed, expected = disagreement(units, values, level)
    return float(1 - observed.sum() / expected.sum())


def why_undefined(units: Codes, values: Floats) -> str | None:
    values = values[pairable(units)]
    if not len(values):
        return "no item was judged by two raters"
    if values.min() == values.max():
        return "all judgements of shared items are the same, so chance agreement is perfect too"
    return None


def exact_agreement(units: Codes, values: Floats) -> float:
    """How often two judgements of an item are the same, with no correction for chance."""
    keep = pairable(units)
    if not keep.any():
        return math.nan
    return float(1 - disagreement(units[keep], values[keep], "nominal")[0].mean())


def _ratio_alpha(units: Codes, values: Floats) -> float:
    domain, column = np.unique(values, return_inverse=True)
    shape = int(units.max()) + 1, len(domain)
    if domain[0] < 0:
        raise UserError(
            f"ratings.level=ratio needs ratings of 0 or more, but one is {domain[0]:g}."
        )
    if shape[0] * shape[1] ** 2 > RATIO_LIMIT:
        raise UserError(
            f"ratings.level=ratio takes up to {RATIO_LIMIT:,} items times distinct values squared, "
            f"and these are {shape[0]:,} items with {shape[1]:,} values. Use the interval level."
        )
    counts = np.bincount(units * shape[1] + column, minlength=math.prod(shape)).reshape(shape)
    return float(krippendorff.alpha(None, counts, domain, level_of_measurement="ratio"))


def ratings_needed(single: float, target: float = 0.8) -> float:
    """Spearman-Brown: how many ratings of reliability `single` give a mean of `target`."""
    if not single > 0:
        return math.nan
    return max(1, math.ceil(round(target * (1 - single) / (single * (1 - target)), 9)))
