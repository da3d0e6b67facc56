"""Token sequences, and batches of like length."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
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
        return Tokens(self.ids[index], self.mask[index]).trimmed()

    def trimmed(self) -> "Tokens":
        """Without the padding that no row needs."""
        width = int(self.lengths.max())
        return Tokens(self.ids[:, :width], self.mask[:, :width])

    def unpad(self) -> list[list[int]]:
        return [ids[:n] for ids, n in zip(self.ids.tolist(), self.lengths.tolist(), strict=True)]


def by_length(lengths: ArrayLike, max_tokens: int) -> list[list[int]]:
    """Row numbers in batches of at most `max_tokens` after padding, the longest rows first."""
    sizes = np.asarray(lengths)
    order = np.argsort(-sizes, kind="stable")
    return [order[span].tolist() for span in _spans(sizes[order], max_tokens)]


def _spans(falling: NDArray[Any], max_tokens: int, max_rows: int | None = None) -> list[slice]:
    spans, start = [], 0
    while start < len(falling):
        rows = max(1, max_tokens // max(1, int(falling[start])))
        spans.append(slice(start, start := start + min(rows, max_rows or rows)))
    return spans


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


class TokenBatches:
    """Batches of like length, with at most `max_tokens` after padding and at most `max_rows` rows.

    Rows of equal length mix anew each epoch, and the batches come in a new order.
    """

    def __init__(
        self, rows: ArrayLike, lengths: ArrayLike, max_tokens: int, max_rows: int | None, seed: int
    ) -> None:
        self.rows, self.lengths = np.asarray(rows), np.asarray(lengths)
        self.spans = _spans(np.sort(self.lengths[self.rows])[::-1], max_tokens, max_rows)
        self.seed, self.epoch = seed, 0

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return len(self.spans)

    def __iter__(self) -> Iterator[list[int]]:
        random = np.random.default_rng([self.seed, self.epoch])
        rows = random.permutation(self.rows)
        rows = rows[np.argsort(-self.lengths[rows], kind="stable")]
        return (rows[self.spans[i]].tolist() for i in random.permutation(len(self)))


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
