"""A tokenised corpus on disk, which training maps into memory."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from hbfl.data.batching import Tokens


class TokenStore:
    """All ids in one flat file, of two bytes each where the vocabulary allows."""

    def __init__(self, path: Path, vocabulary: int) -> None:
        self.flat = np.memmap(path, np.min_scalar_type(vocabulary), "r")
        self.lengths = np.load(path.with_suffix(".npy"))
        self.ends = self.lengths.cumsum()

    @staticmethod
    def write(path: Path, vocabulary: int, blocks: Iterable[list[list[int]]]) -> None:
        lengths = []
        with path.open("wb") as file:
            for block in blocks:
                file.write(
                    np.fromiter(chain.from_iterable(block), np.min_scalar_type(vocabulary)).data
                )
                lengths.append(np.fromiter(map(len, block), np.int32))
        np.save(path.with_suffix(".npy"), np.concatenate(lengths))

    def batch(self, rows: Sequence[int]) -> Tokens:
        ends, lengths = self.ends[rows], self.lengths[rows]
        spans = zip(ends - lengths, ends, strict=True)
        return Tokens.pad([self.flat[start:end].tolist() for start, end in spans])
