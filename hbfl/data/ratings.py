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
    Test rows come from `everything`, so that a filter cannot make its own test easier. The rest
    of it follows as unused, so that the texts, and their cached features, are the same for all.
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
    if len(filtered) < len(everything):
        parts["unused"] = everything
    return pd.concat([rows.assign(split=name) for name, rows in parts.items()], ignore_index=True)


def limit_training(targets: pd.DataFrame, items: int | None, seed: int) -> pd.DataFrame:
    """Leave `items` for training and validation together; a larger choice holds a smaller one."""
    used = targets["split"].isin(["train", "valid"]).sum()
    if items is None or items >= used:
        return targets
    limited = targets.copy()
    valid = max(1, round(items * (targets["split"] == "valid").sum() / used))
    for name, count in ("valid", valid), ("train", items - valid):
        rows = np.random.default_rng(seed).permutation(targets.index[targets["split"] == name])
        limited.loc[rows[count:], "split"] = "unused"
    return limited


class RatingsDataModule(LightningDataModule):
    """Serves `split_targets` as features, computed once per distinct translation.

    Rows whose split is auxiliary are drawn at random to make up `auxiliary_rate` of each batch.
    """

    def __init__(
        self,
        targets: pd.DataFrame,
        sides: Sequence[str],
        featurize: Callable[[Sequence[str], Sequence[str]], Tensor],
        *,
        batch_size: int,
        seed: int,
        auxiliary_rate: float = 0.0,
    ) -> None:
        super().__init__()
        texts = targets.melt("source", list(sides), value_name="text")[["source", "text"]]
        distinct = texts.drop_duplicates().sort_values(["source", "text"])
        self.features = featurize(distinct["source"].tolist(), distinct["text"].tolist())
        codes = texts.groupby(["source", "text"]).ngroup()
        self.feature_rows = torch.tensor(codes.to_numpy()).view(len(sides), -1).T
        self.targets = torch.tensor(targets["target"].to_numpy(), dtype=torch.float32)
        self.rows = {
            name: np.flatnonzero(targets["split"] == name)
            for name in ("train", "valid", "test", "auxiliary")
        }
        lengths = targets["source"].str.len()
        self.batches = ShuffledBatches(self.rows["train"], lengths, batch_size, seed)
        self.auxiliary_per_row = auxiliary_rate / (1 - auxiliary_rate)

    def training_features(self) -> Tensor:
        return self.features[self.feature_rows[self.rows["train"]].unique()]

    def train_dataloader(self) -> DataLoader[Any]:
        return loader(self.batches, self._mixed_batch)

    def val_dataloader(self) -> DataLoader[Any]:
        return self._in_order("valid")

    def predict_dataloader(self) -> DataLoader[Any]:
        return self._in_order("test")

    def _in_order(self, split: str, size: int = 128) -> DataLoader[Any]:
        rows = self.rows[split].tolist()
        return loader([rows[i : i + size] for i in range(0, len(rows), size)], self._batch)

    def _mixed_batch(self, rows: list[int]) -> Rated:
        pool = self.rows["auxiliary"]
        if len(pool):
            drawn = torch.randint(len(pool), (round(len(rows) * self.auxiliary_per_row),))
            rows = rows + pool[drawn.numpy()].tolist()
        return self._batch(rows)

    def _batch(self, rows: list[int]) -> Rated:
        return Rated(self.features[self.feature_rows[rows]], self.targets[rows])
