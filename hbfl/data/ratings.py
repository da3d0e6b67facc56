"""Rated translations for fitting a reward estimator."""

from collections.abc import Callable, Sequence
from random import Random
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import LightningDataModule
from torch import Tensor
from torch.utils.data import DataLoader

from hbfl.data.batching import ShuffledBatches, loader
from hbfl.runs.errors import UserError

MIN_SOURCES = 4


class Rated(NamedTuple):
    features: Tensor  # [batch, sides, ...]: one side for a rating, two for a preference
    targets: Tensor  # [batch]


def split_targets(
    everything: pd.DataFrame, filtered: pd.DataFrame, held_out: float, seed: int
) -> pd.DataFrame:
    """Targets with a `split` of train, valid or test, so that no source is in two of them.

    A share `held_out` of the sources is for testing, and half as many choose the checkpoint.
    Test rows come from `everything`, so that a filter cannot make its own test easier.
    """
    sources = sorted(set(everything["source"]))
    Random(seed).shuffle(sources)
    test = max(1, round(held_out * len(sources)))
    kept = set(filtered["source"])
    rest = [source for source in sources[test:] if source in kept]
    if len(rest) < MIN_SOURCES:
        raise UserError(
            f"The ratings leave {len(rest)} source sentences to train on. An estimator needs at "
            f"least {MIN_SOURCES}, and hundreds to be useful."
        )
    valid = max(1, round(len(rest) * held_out / 2 / (1 - held_out)))
    parts = {
        "train": filtered[filtered["source"].isin(rest[valid:])],
        "valid": filtered[filtered["source"].isin(rest[:valid])],
        "test": everything[everything["source"].isin(sources[:test])],
    }
    return pd.concat([rows.assign(split=name) for name, rows in parts.items()], ignore_index=True)


class RatingsDataModule(LightningDataModule):
    """Serves `split_targets` as features, computed once per distinct translation."""

    def __init__(
        self,
        targets: pd.DataFrame,
        sides: Sequence[str],
        featurize: Callable[[Sequence[str], Sequence[str]], Tensor],
        *,
        batch_size: int,
        seed: int,
    ) -> None:
        super().__init__()
        texts = targets.melt("source", list(sides), value_name="text")[["source", "text"]]
        distinct = texts.drop_duplicates()
        self.features = featurize(distinct["source"].tolist(), distinct["text"].tolist())
        codes = texts.groupby(["source", "text"], sort=False).ngroup()
        self.feature_rows = torch.tensor(codes.to_numpy()).view(len(sides), -1).T
        self.targets = torch.tensor(targets["target"].to_numpy(), dtype=torch.float32)
        self.rows = {
            name: np.flatnonzero(targets["split"] == name) for name in ("train", "valid", "test")
        }
        lengths = targets["source"].str.len()
        self.batches = ShuffledBatches(self.rows["train"], lengths, batch_size, seed)

    def training_features(self) -> Tensor:
        return self.features[self.feature_rows[self.rows["train"]].unique()]

    def train_dataloader(self) -> DataLoader[Any]:
        return loader(self.batches, self._batch)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._in_order("valid")

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._in_order("test")

    def _in_order(self, split: str, size: int = 128) -> DataLoader[Any]:
        rows = self.rows[split].tolist()
        return loader([rows[i : i + size] for i in range(0, len(rows), size)], self._batch)

    def _batch(self, rows: list[int]) -> Rated:
        return Rated(self.features[self.feature_rows[rows]], self.targets[rows])
