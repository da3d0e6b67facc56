"""Parallel text for supervised training: WMT17 in the paper."""

from typing import Any, NamedTuple

import numpy as np
from pytorch_lightning import LightningDataModule
from torch.utils.data import DataLoader

from hbfl.data.batching import ShuffledBatches, Tokenize, Tokens, TokenStore, by_length, loader
from hbfl.data.corpus import Corpus
from hbfl.runs.console import say
from hbfl.runs.errors import UserError


class Pairs(NamedTuple):
    source: Tokens
    target: Tokens


class _TokenizedCorpus:
    def __init__(self, corpus: Corpus, source: Tokenize, target: Tokenize) -> None:
        self.sources = TokenStore(corpus.sources, source)
        self.targets = TokenStore(corpus.references, target)
        self.lengths = np.maximum(self.sources.lengths, self.targets.lengths)

    def batch(self, rows: list[int]) -> Pairs:
        return Pairs(self.sources.batch(rows), self.targets.batch(rows))


class PretrainingDataModule(LightningDataModule):
    """Pairs with an empty side or more than `max_tokens` on one side are not trained on."""

    def __init__(
        self,
        train: Corpus,
        valid: Corpus,
        tokenize_sources: Tokenize,
        tokenize_targets: Tokenize,
        *,
        batch_size: int,
        max_tokens: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.train = _TokenizedCorpus(train, tokenize_sources, tokenize_targets)
        self.valid = _TokenizedCorpus(valid, tokenize_sources, tokenize_targets)
        filled = np.fromiter(map(all, zip(train.sources, train.references, strict=True)), bool)
        rows = np.flatnonzero(filled & (self.train.lengths <= max_tokens))
        if not len(rows):
            raise UserError(f"No training pair has text on both sides within {max_tokens} tokens.")
        if left_out := len(filled) - len(rows):
            say(f"Left out {left_out:,} pairs that are empty or over {max_tokens} tokens.")
        self.batches = ShuffledBatches(rows, self.train.lengths, batch_size, seed)

    def train_dataloader(self) -> DataLoader[Any]:
        return loader(self.batches, self.train.batch)

    def val_dataloader(self) -> DataLoader[Any]:
        return loader(by_length(self.valid.lengths, 4000), self.valid.batch)
