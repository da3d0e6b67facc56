"""Parallel text for supervised training: WMT17 in the paper."""

from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from torch.utils.data import DataLoader

from hbfl.data.batching import ResumableDataModule, TokenBatches, loader
from hbfl.data.corpus import ParallelFiles
from hbfl.data.lengths import by_length
from hbfl.data.token_store import TokenStore
from hbfl.data.tokens import Tokenize, Tokens
from hbfl.io import PROGRESS, UserError
from hbfl.runs import say


class Pairs(NamedTuple):
    source: Tokens
    target: Tokens


class TokenizedCorpus:
    """The pairs that `write` has put in a folder."""

    def __init__(self, folder: Path, vocabulary: int) -> None:
        self.sources = TokenStore(folder / "tokens/sources.bin", vocabulary)
        self.targets = TokenStore(folder / "tokens/references.bin", vocabulary)
        self.lengths = np.maximum(self.sources.lengths, self.targets.lengths)

    @staticmethod
    def write(
        folder: Path, vocabulary: int, corpus: ParallelFiles, source: Tokenize, target: Tokenize
    ) -> None:
        """Pairs with an empty side are left out."""
        (draft := folder / PROGRESS / "tokens").mkdir(parents=True, exist_ok=True)
        for side, tokenize in ("sources", source), ("references", target):
            path = draft / f"{side}.bin"
            blocks = corpus.filled_blocks(start=TokenStore.count(path))
            TokenStore.extend(path, vocabulary, map(tokenize, map(attrgetter(side), blocks)))
        draft.rename(folder / "tokens")

    def batch(self, rows: list[int]) -> Pairs:
        return Pairs(self.sources.batch(rows), self.targets.batch(rows))


class PretrainingDataModule(ResumableDataModule):
    """Pairs with more than `max_tokens` on one side are not trained on."""

    def __init__(
        self,
        train: TokenizedCorpus,
        valid: TokenizedCorpus,
        *,
        batch_tokens: int,
        batch_size: int | None,
        max_tokens: int,
        seed: int,
    ) -> None:
        super().__init__()
        self.train, self.valid = train, valid
        rows = np.flatnonzero(train.lengths <= max_tokens)
        if not len(rows):
            raise UserError(f"No training pair is within pretrain.max_tokens={max_tokens}.")
        if left_out := len(train.lengths) - len(rows):
            say(f"Left out {left_out:,} pairs of over {max_tokens} tokens.")
        self.batches = TokenBatches(rows, train.lengths, batch_tokens, batch_size, seed)

    def train_batch(self, rows: list[int]) -> Pairs:
        return self.train.batch(rows)

    def val_dataloader(self) -> DataLoader[Any]:
        return loader(by_length(self.valid.lengths, 2000), self.valid.batch)
