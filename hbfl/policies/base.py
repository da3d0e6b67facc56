"""The policy interface. Shapes: B sources, N outputs, S and T their lengths, V subwords."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from hbfl.data.batching import Tokens
from hbfl.modeling.checkpoint import Storable


class Memory(NamedTuple):
    """Encoded sources."""

    states: Tensor  # [B, S, hidden]
    mask: Tensor  # [B, S]


class Decoder(Protocol):
    """A decoding in progress. It starts with one row per source."""

    def step(self, previous: Tensor | None) -> Tensor:
        """Logits [rows, V] of the token after `previous` [rows], which is None at the start."""

    def select(self, rows: Tensor) -> None:
        """Go on with these rows only; they may repeat."""


class Policy(Storable):
    """A translation model p(y | x)."""

    kind = "policy"
    eos: int
    max_length: int  # in tokens, for sources and for outputs
    beam_size: int  # the width that this model searches with by default

    @abstractmethod
    def source_ids(self, texts: Sequence[str]) -> list[list[int]]:
        """Encoder input of any length."""

    @abstractmethod
    def target_ids(self, texts: Sequence[str]) -> list[list[int]]:
        """The tokens that the policy would have to choose, up to and including EOS."""

    @abstractmethod
    def detokenize(self, ids: Sequence[Sequence[int]]) -> list[str]: ...

    @abstractmethod
    def encode(self, source: Tokens) -> Memory: ...

    @abstractmethod
    def decoder(self, memory: Memory) -> Decoder: ...

    @abstractmethod
    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Tensor:
        """Logits [real tokens, V] for targets [N, T] of the sources `rows` [N]."""

    def disable_dropout(self) -> None:
        """Make sampling and scoring agree, while gradients still flow."""
        self.eval()

    def clip(self, sequences: list[list[int]]) -> list[list[int]]:
        """Cut to `max_length`, keeping the end marker: EOS, which a language tag may follow."""
        limit = self.max_length
        return [ids if len(ids) <= limit else ids[: limit - 2] + ids[-2:] for ids in sequences]

    def tokenize_sources(self, texts: Sequence[str]) -> list[list[int]]:
        return self.clip(self.source_ids(texts))

    def tokenize_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return self.clip(self.target_ids(texts))

    def encode_texts(self, texts: Sequence[str]) -> Memory:
        return self.encode(Tokens.pad(self.tokenize_sources(texts), self.device))


def output_limits(policy: Policy, memory: Memory, ratio: float) -> Tensor:
    """The most tokens [B] that each source's output may have, whatever else is in the batch."""
    return (ratio * memory.mask.sum(1) + 10).long().clamp(max=policy.max_length)


def shift_right(target: Tokens, prefix: Sequence[int]) -> Tensor:
    """Teacher-forcing input: the prefix, then every target token but the last."""
    start = target.ids.new_tensor(prefix).expand(len(target.ids), -1)
    return torch.cat([start, target.ids[:, :-1]], dim=1)
