"""Batches of like length, in an order that survives a resume."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader, Dataset

from hbfl.data.lengths import spans


class Batches(ABC):
    """Row numbers in batches, whose order depends on the seed and the epoch alone."""

    seed: int
    epoch = 0
    resumed = (0, 0)  # an epoch, and how many of its batches are done

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        batches = self._draw(np.random.default_rng([self.seed, self.epoch]))
        done = self.resumed[1] if self.resumed[0] == self.epoch else 0
        return (batch.tolist() for batch in islice(batches, done, None))

    @abstractmethod
    def _draw(self, random: np.random.Generator) -> Iterable[NDArray[Any]]: ...


class ShuffledBatches(Batches):
    """Full batches in a new order each epoch. Rows of like length share a batch, to save padding.

    The few rows left over sit an epoch out, so no update rests on a tiny batch.
    """

    _POOL = 32  # batches that are sorted together

    def __init__(self, rows: ArrayLike, lengths: ArrayLike, size: int, seed: int) -> None:
        self.rows, self.lengths = np.asarray(rows), np.asarray(lengths)
        self.size = min(size, len(self.rows))
        self.seed = seed

    def __len__(self) -> int:
        return len(self.rows) // self.size

    def _draw(self, random: np.random.Generator) -> Iterable[NDArray[Any]]:
        rows = random.permutation(self.rows)[: len(self) * self.size]
        pool = np.arange(len(rows)) // (self.size * self._POOL)
        batches = rows[np.lexsort((self.lengths[rows], pool))].reshape(-1, self.size)
        return list(random.permutation(batches))


class TokenBatches(Batches):
    """Batches of like length, with at most `max_tokens` after padding and at most `max_rows` rows.

    Rows of equal length mix anew each epoch, and the batches come in a new order.
    """

    def __init__(
        self, rows: ArrayLike, lengths: ArrayLike, max_tokens: int, max_rows: int | None, seed: int
    ) -> None:
        self.rows, self.lengths = np.asarray(rows), np.asarray(lengths)
        self.spans = spans(np.sort(self.lengths[self.rows])[::-1], max_tokens, max_rows)
        self.seed = seed

    def __len__(self) -> int:
        return len(self.spans)

    def _draw(self, random: np.random.Generator) -> Iterable[NDArray[Any]]:
        rows = random.permutation(self.rows)
        rows = rows[np.argsort(-self.lengths[rows], kind="stable")]
        return (rows[self.spans[i]] for i in random.permutation(len(self)))


class ResumableDataModule(LightningDataModule):
    """Data that keeps its place across a resume. Lightning alone would begin the epoch anew."""

    batches: Batches

    def train_batch(self, rows: list[int]) -> Any:
        raise NotImplementedError

    def train_dataloader(self) -> DataLoader[Any]:
        return loader(self.batches, self.train_batch)

    def state_dict(self) -> dict[str, Any]:
        assert self.trainer
        done = self.trainer.fit_loop.epoch_loop.batch_progress.current.completed
        return {"epoch": self.trainer.current_epoch, "done": done}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.batches.set_epoch(state_dict["epoch"])
        self.batches.resumed = state_dict["epoch"], state_dict["done"]


class _Built(Dataset[Any]):
    def __init__(self, build: Callable[[list[int]], Any]) -> None:
        self.build = build

    def __getitem__(self, rows: list[int]) -> Any:
        return self.build(rows)


def loader(batches: Iterable[list[int]], build: Callable[[list[int]], Any]) -> DataLoader[Any]:
    """A loader that builds each batch in one call, from its row numbers."""
    return DataLoader(_Built(build), sampler=batches, batch_size=None, collate_fn=lambda b: b)
