"""Rated translations for fitting a reward estimator."""

from random import Random
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from hbfl.data.batching import ResumableDataModule, ShuffledBatches, loader
from hbfl.feedback.ratings import SIDES
from hbfl.feedback.targets import distinct_texts
from hbfl.io import UserError

MIN_SOURCES = 4


class Rated(NamedTuple):
    texts: Tensor  # [batch, 2]: the numbers of a pair's sides, or of one rated text twice
    targets: Tensor  # [batch]
    rated: Tensor  # [batch]: True for a rating, False for a pair
    damaged: Tensor  # [batch]: True for a pair whose second side is synthetic damage


def split_targets(
    everything: pd.DataFrame, filtered: pd.DataFrame, held_out: float, seed: int, fold: int = 0
) -> pd.DataFrame:
    """Targets with a `split` of train, valid or test, so that no source is in two of them.

    A share `held_out` of the sources is for testing, and half as many choose the checkpoint.
    Test rows come from `everything`, so that a filter cannot make its own test easier. The rest
    of it follows as unused, so that the texts, and their cached features, are the same for all.
    Each `fold` of a cross-validation tests on the next share.
    """
    sources = sorted(set(everything["source"]))
    Random(seed).shuffle(sources)
    test = max(1, round(held_out * len(sources)))
    sources = sources[fold * test :] + sources[: fold * test]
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


class RatingsDataModule(ResumableDataModule):
    """Serves rows of `split_targets`, with each translation as its row number in `texts`.

    For a split named in `mixed`, so many of its rows per training row join each batch at random.
    """

    def __init__(self, targets: pd.DataFrame, batch_size: int, seed: int, **mixed: float) -> None:
        super().__init__()
        self.texts = distinct_texts(targets)
        numbers = pd.MultiIndex.from_frame(self.texts)
        table = targets.reindex(columns=["source", *SIDES["cardinal"], *SIDES["pairwise"]])
        sides = [table[s].astype("str").fillna(table["translation"]) for s in SIDES["pairwise"]]
        pairs = (pd.MultiIndex.from_arrays([table["source"], side]) for side in sides)
        found = list(map(numbers.get_indexer, pairs))
        self.items = Rated(
            torch.tensor(np.stack(found, axis=1)),
            torch.tensor(targets["target"].to_numpy(np.float32)),
            torch.tensor(table["translation"].notna().to_numpy()),
            torch.tensor((targets["split"] == "damage").to_numpy()),
        )
        splits = "train", "valid", *mixed
        self.rows = {name: np.flatnonzero(targets["split"] == name) for name in splits}
        self.mixed = {name: rate for name, rate in mixed.items() if len(self.rows[name])}
        lengths = targets["source"].str.len()
        self.batches = ShuffledBatches(self.rows["train"], lengths, batch_size, seed)

    def texts_in(self, *splits: str) -> Tensor:
        rows = np.concatenate([self.rows[name] for name in splits])
        numbers: Tensor = self.items.texts[torch.from_numpy(rows)].unique()
        return numbers

    def val_dataloader(self) -> DataLoader[Any]:
        rows, size = self.rows["valid"].tolist(), 128
        return loader([rows[i : i + size] for i in range(0, len(rows), size)], self._batch)

    def train_batch(self, rows: list[int]) -> Rated:
        random, added = np.random.default_rng([self.batches.seed, self.batches.epoch, *rows]), []
        for name, rate in self.mixed.items():
            added += random.choice(self.rows[name], round(len(rows) * rate)).tolist()
        return self._batch(rows + added)

    def _batch(self, rows: list[int]) -> Rated:
        index = torch.tensor(rows)
        return Rated(*(column[index] for column in self.items))
