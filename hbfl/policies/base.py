"""The policy interface. Shapes: B sources, N outputs, S and T their lengths, V subwords."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, Protocol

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


class SearchRules(NamedTuple):
    """How a model is searched, in the terms of transformers' `generate`."""

    length_penalty: float = 1.0  # outputs rank by their score over length ** this
    early_stopping: bool | Literal["never"] = False
    renormalize: bool = True  # after `process` and the ban
    process: Callable[[Tensor, Tensor], Tensor] | None = None  # of the history and the next scores
    forced: int = 0  # tokens before the output that count towards its length
    fills_beam: bool = False  # go on until a whole beam has finished, not only the n best


class Policy(Storable):
    """A translation model p(y | x)."""

    kind = "policy"
    eos: int
    other_stops: Sequence[int] = ()  # tokens that end an output too
    banned: Sequence[
        int
    ] = ()  # tokens without probability. `logits` sees to it; a decoder does not
    source_tail = 2  # tokens that a cut source keeps: EOS, which a language tag may follow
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

    def search_rules(self) -> SearchRules:
        return SearchRules()

    def is_stop(self, tokens: Tensor) -> Tensor:
        stops = tokens == self.eos
        for token in self.other_stops:
            stops |= tokens == token
        return stops

    def has_ended(self, ids: Sequence[int]) -> bool:
        return ids[-1] == self.eos or ids[-1] in self.other_stops

    def ban(self, scores: Tensor) -> Tensor:
        """In place."""
        for token in self.banned:
            scores[:, token] = -torch.inf
        return scores

    def clip(self, sequences: list[list[int]]) -> list[list[int]]:
        """Cut to `max_length`, keeping the end."""
        limit, tail = self.max_length, self.source_tail
        return [
            ids if len(ids) <= limit else ids[: limit - tail] + ids[-tail:] for ids in sequences
        ]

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
