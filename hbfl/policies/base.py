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

    def of(self, rows: Tensor) -> "Memory":
        return Memory(self.states[rows], self.mask[rows])


class Predictions(NamedTuple):
    """Next-token logits for teacher-forced targets. Equal prefixes may share a row."""

    logits: Tensor  # [prefixes, V]
    rows: Tensor  # [real tokens]: the row that predicts each


class Decoder(Protocol):
    """A decoding in progress. It starts with one row per source."""

    def step(self, previous: Tensor | None) -> Tensor:
        """Logits [rows, V] of the token after `previous` [rows], which is None at the start."""

    def select(self, rows: Tensor) -> None:
        """Go on with these rows only; they may repeat, and stay in the order of their sources."""


class Policy(Storable):
    """A translation model p(y | x)."""

    kind = "policy"
    eos: int
    vocabulary: int  # all ids are below this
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
    def decoder(self, memory: Memory, width: int, steps: int) -> Decoder:
        """For at most `steps` steps, with at most `width` rows per source."""

    @abstractmethod
    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Predictions:
        """For targets [N, T] of the sources at the ascending `rows` [N]."""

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

    def source_batch(self, texts: Sequence[str]) -> Tokens:
        return Tokens.pad(self.tokenize_sources(texts), self.device)

    def target_batch(self, texts: Sequence[str]) -> Tokens:
        return Tokens.pad(self.tokenize_targets(texts), self.device)


def output_limits(policy: Policy, source: Tokens, ratio: float) -> Tensor:
    """The most tokens [B] that each source's output may have, whatever else is in the batch."""
    return (ratio * source.lengths + 10).long().clamp(max=policy.max_length)


def steps_between_checks(device: torch.device) -> int:
    """How often decoding looks for finished rows. On a GPU, each look makes the host wait."""
    return 1 if device.type == "cpu" else 8


def shift_right(target: Tokens, prefix: Sequence[int]) -> Tensor:
    """Teacher-forcing input: the prefix, then every target token but the last."""
    start = target.ids.new_tensor(prefix).expand(len(target.ids), -1)
    return torch.cat([start, target.ids[:, :-1]], dim=1)
