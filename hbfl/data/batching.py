"""Token sequences, and batches of like length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

Tokenize = Callable[[Sequence[str]], list[list[int]]]


class Tokens(NamedTuple):
    """Right-padded sequences. `mask` is True at real tokens; the padding's id means nothing."""

    ids: Tensor  # [batch, time]
    mask: Tensor  # [batch, time]

    @classmethod
    def pad(cls, sequences: Sequence[Sequence[int]], device: torch.device | None = None) -> Self:
        lengths = torch.tensor([len(sequence) for sequence in sequences])
        mask = torch.arange(int(lengths.max())) < lengths[:, None]
        ids = torch.zeros(mask.shape, dtype=torch.long)
        ids[mask] = torch.tensor(list(chain.from_iterable(sequences)), dtype=torch.long)
        return cls(ids.to(device), mask.to(device))

    @property
    def lengths(self) -> Tensor:
        return self.mask.sum(1)

    def rows(self, index: Tensor) -> "Tokens":
        """The chosen rows, without the padding that only other rows needed."""
        mask = self.mask[index]
        width = int(mask.sum(1).max())
        return Tokens(self.ids[index, :width], mask[:, :width])

    def unpad(self) -> list[list[int]]:
        return [ids[:n] for ids, n in zip(self.ids.tolist(), self.lengths.tolist(), strict=True)]


class TokenStore:
    """A tokenised corpus in one flat array: four bytes a token."""

    def __init__(self, texts: Sequence[str], tokenize: Tokenize, chunk: int = 50_000) -> None:
        flat, lengths = [], []
        for start in range(0, len(texts), chunk):
            sequences = tokenize(texts[start : start + chunk])
            flat.append(np.fromiter(chain.from_iterable(sequences), np.int32))
            lengths.append(np.fromiter(map(len, sequences), np.int64))
        self.flat, self.lengths = np.concatenate(flat), np.concatenate(lengths)
        self.ends = self.lengths.cumsum()

    def batch(self, rows: Sequence[int]) -> Tokens:
        ends, lengths = self.ends[rows], self.lengths[rows]
        spans = zip(ends - lengths, ends, strict=True)
        return Tokens.pad([self.flat[start:end].tolist() for start, end in spans])


def by_length(lengths: ArrayLike, max_tokens: int) -> list[list[int]]:
    """Row numbers in batches of at most `max_tokens` after padding, the longest rows first."""
    sizes = np.maximum(lengths, 1)
    order = np.argsort(-sizes, kind="stable")
    batches, start = [], 0
    while start < len(order):
        end = start + max(1, max_tokens // int(sizes[order[start]]))
        batches.append(order[start:end].tolist())
        start = end
    return batches


class ShuffledBatches:
    """Full batches in a new order each epoch. Rows of like length share a batch, to save padding.

    The few rows left over sit an epoch out, so no update rests on a tiny batch.
    """

    _POOL = 32  # batches that are sorted together

    def __init__(self, rows: ArrayLike, lengths: ArrayLike, size: int, seed: int) -> None:
        self.rows, self.lengths = np.asarray(rows), np.asarray(lengths)
        self.size = min(size, len(self.rows))
        self.seed, self.epoch = seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.rows) // self.size

    def __iter__(self) -> Iterator[list[int]]:
        random = np.random.default_rng([self.seed, self.epoch])
        rows = random.permutation(self.rows)[: len(self) * self.size]
        pool = np.arange(len(rows)) // (self.size * self._POOL)
        batches = rows[np.lexsort((self.lengths[rows], pool))].reshape(-1, self.size)
        return (batch.tolist() for batch in random.permutation(batches))


class _Batches(Dataset[Any]):
    def __init__(self, build: Callable[[list[int]], Any]) -> None:
        self.build = build

    def __getitem__(self, rows: list[int]) -> Any:
        return self.build(rows)


def loader(batches: Iterable[list[int]], build: Callable[[list[int]], Any]) -> DataLoader[Any]:
    """A loader that builds each batch in one call, from its row numbers."""
    return DataLoader(_Batches(build), sampler=batches, batch_size=None, collate_fn=_unchanged)


def _unchanged(batch: Any) -> Any:
    return batch
