"""In-domain text for bandit learning: TED in the paper. Training batches hold no references."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from torch import Tensor
from torch.utils.data import DataLoader

from hbfl.data.batching import ResumableDataModule, ShuffledBatches, loader
from hbfl.data.tokens import Tokenize
from hbfl.io import UserError
from hbfl.runs import say


class BanditLog(NamedTuple):
    """Rated translations, the (x_h, y_h, r(y_h)) of off-policy learning."""

    sources: Sequence[str]
    translations: Sequence[str]
    rewards: Tensor


class Preferences(NamedTuple):
    sources: Sequence[str]
    a: Sequence[str]
    b: Sequence[str]
    q: Tensor  # the raters' share for a


Dataset = list[str] | BanditLog | Preferences


class AdaptationDataModule(ResumableDataModule):
    """Trains on bare sources, or on rated texts. Sources over `max_tokens` are left out."""

    def __init__(
        self,
        train: Dataset,
        valid: list[str],
        tokenize_sources: Tokenize,
        batch_size: int,
        max_tokens: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.train, self.valid = train, valid
        sources = train if isinstance(train, list) else train.sources
        blocks = (sources[start : start + 20_000] for start in range(0, len(sources), 20_000))
        lengths = np.array([len(ids) for block in blocks for ids in tokenize_sources(block)])
        rows = np.flatnonzero(np.fromiter(map(bool, sources), bool) & (lengths <= max_tokens))
        limit = "learner.max_tokens"
        if len(rows) < 2:
            raise UserError(f"Fewer than two training sources are within {limit}.")
        if left_out := len(sources) - len(rows):
            say(f"Left out {left_out:,} of {len(sources):,} sources: empty, or over {limit}.")
        self.batches = ShuffledBatches(rows, lengths, batch_size, seed)

    def val_dataloader(self) -> DataLoader[Any]:
        # One batch: the search sorts and splits it to suit the policy.
        return loader([[0]], lambda _: self.valid)

    def train_batch(self, rows: list[int]) -> Dataset:
        if isinstance(self.train, list):
            return [self.train[row] for row in rows]
        columns: list[Any] = [
            column[rows] if isinstance(column, Tensor) else [column[row] for row in rows]
            for column in self.train
        ]
        return type(self.train)(*columns)
