"""Who rates what, and in which order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from hbfl.feedback.names import ORDER
from hbfl.feedback.ratings import SIDES


def assign(
    items: pd.DataFrame, raters: Sequence[str], overlap: int, repeats: float, seed: int
) -> dict[str, pd.DataFrame]:
    """Each rater's rows. A source's items go to `overlap` raters, and a share of them twice."""
    random = np.random.default_rng(seed)
    first_rater = items.groupby("source", sort=False).ngroup()
    mixed = items.sample(frac=1, random_state=random)  # so that all raters repeat the same items
    return {
        rater: _sequence(
            mixed[(n - first_rater[mixed.index]) % len(raters) < overlap], repeats, random
        )
        for n, rater in enumerate(raters)
    }


def _sequence(items: pd.DataFrame, repeats: float, random: np.random.Generator) -> pd.DataFrame:
    """In random order and with random sides. The first items recur, half a sheet apart."""
    again = round(repeats * len(items))
    size = len(items) + again
    first = random.choice(size // 2, again, replace=False)
    order = np.full(size, -1)
    order[first] = order[first + size // 2] = np.arange(again)
    order[order < 0] = random.permutation(np.arange(again, len(items)))
    rows = items.iloc[order].reset_index(drop=True)
    if set(sides := SIDES["pairwise"]) <= set(rows):
        rows[sides] = random.permuted(rows[sides].to_numpy(), axis=1)
    rows.insert(0, ORDER, range(1, size + 1))
    return rows
