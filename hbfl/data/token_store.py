"""A tokenised corpus on disk, which training maps into memory."""

from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from hbfl.data.tokens import Tokens


class TokenStore:
    """All ids in one flat file, of two bytes each where the vocabulary allows."""

    def __init__(self, path: Path, vocabulary: int) -> None:
        self.path, self.dtype = path, np.min_scalar_type(vocabulary)
        self.lengths = np.fromfile(path.with_suffix(".lengths"), np.int32)
        self.ends = self.lengths.cumsum()

    @staticmethod
    def count(path: Path) -> int:
        """The sequences that `extend` has stored in full."""
        lengths = path.with_suffix(".lengths")
        return lengths.stat().st_size // 4 if lengths.exists() else 0

    @staticmethod
    def extend(path: Path, vocabulary: int, blocks: Iterable[list[list[int]]]) -> None:
        """Append sequences, in place of any that an interrupted call left half written."""
        dtype, index = np.min_scalar_type(vocabulary), path.with_suffix(".lengths")
        with path.open("ab") as ids, index.open("ab") as lengths:
            lengths.truncate(4 * TokenStore.count(path))
            ids.truncate(dtype.itemsize * int(np.fromfile(index, np.int32).sum()))
            for block in blocks:
                ids.write(np.fromiter(chain.from_iterable(block), dtype).data)
                ids.flush()
                lengths.write(np.fromiter(map(len, block), np.int32).data)

    def batch(self, rows: Sequence[int]) -> Tokens:
        ends, lengths = self.ends[rows], self.lengths[rows]
        spans = zip(ends - lengths, ends, strict=True)
        flat = np.memmap(self.path, self.dtype, "r")  # anew, so that pages once read are let go
        return Tokens.pad([flat[start:end].tolist() for start, end in spans])
