"""Grouping rows of like length, to save padding."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray


def by_length(lengths: ArrayLike, max_tokens: int) -> list[list[int]]:
    """Row numbers in batches of at most `max_tokens` after padding, the longest rows first."""
    sizes = np.asarray(lengths)
    order = np.argsort(-sizes, kind="stable")
    return [order[span].tolist() for span in spans(sizes[order], max_tokens)]


def spans(falling: NDArray[Any], max_tokens: int, max_rows: int | None = None) -> list[slice]:
    found, start = [], 0
    while start < len(falling):
        rows = max(1, max_tokens // max(1, int(falling[start])))
        found.append(slice(start, start := start + min(rows, max_rows or rows)))
    return found
