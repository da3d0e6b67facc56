"""The tensors that models exchange. Shapes: B sources of length S, V subwords."""

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple, Self

import torch
from torch import Tensor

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

    def rows(self, index: Tensor | slice) -> Tokens:
        return Tokens(self.ids[index], self.mask[index]).trimmed()

    def trimmed(self) -> Tokens:
        """Without the padding that no row needs."""
        width = int(self.lengths.max())
        return Tokens(self.ids[:, :width], self.mask[:, :width])

    def unpad(self) -> list[list[int]]:
        return [ids[:n] for ids, n in zip(self.ids.tolist(), self.lengths.tolist(), strict=True)]

    def shift_right(self, prefix: Sequence[int]) -> Tensor:
        """Teacher-forcing input: the prefix, then every token but the last."""
        start = self.ids.new_tensor(prefix).expand(len(self.ids), -1)
        return torch.cat([start, self.ids[:, :-1]], dim=1)


class Memory(NamedTuple):
    """Encoded sources."""

    states: Tensor  # [B, S, hidden]
    mask: Tensor  # [B, S]

    def of(self, rows: Tensor) -> Memory:
        return Memory(self.states[rows], self.mask[rows])


class Predictions(NamedTuple):
    """Next-token logits for teacher-forced targets. Equal prefixes may share a row."""

    logits: Tensor  # [prefixes, V]
    rows: Tensor  # [real tokens]: the row that predicts each
