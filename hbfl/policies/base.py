"""The policy interface. Shapes: B sources, N outputs, S and T their lengths, V subwords."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple, Protocol

import torch
from torch import Tensor

from hbfl.data.tokens import Memory, Predictions, Tokens
from hbfl.io import UserError
from hbfl.models.checkpoint import CheckpointedModel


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


class Policy(CheckpointedModel):
    """A translation model p(y | x)."""

    kind = "policy"
    eos: int
    other_stops: Sequence[int] = ()  # tokens that end an output too
    banned: Sequence[int] = ()  # tokens that `logits` gives no probability, unlike a decoder
    source_tail = 2  # tokens that a cut source keeps: EOS, which a language tag may follow
    frame = 0  # tokens of a prompt around each source, which length limits do not count
    micro_batch_tokens: int | None = None  # whose activations are held at a time; None: by device
    vocabulary: int  # all ids are below this
    max_length: int  # in tokens, for sources and for outputs
    beam_size: int  # the width that this model searches with by default
    max_length_ratio = 2.0  # by default, outputs stop at so many tokens per source token, plus 10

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

    def shares_sources(self, length: int) -> bool:
        """Whether `logits` reads a source once for all its targets, at `length` tokens in all."""
        return True

    def disable_dropout(self) -> None:
        """Make sampling and scoring agree, while gradients still flow."""
        self.eval()

    def use_lora(self, rank: int | Literal["auto"] | None) -> None:
        """From now on, train only adapters of this rank; with None, all weights."""
        if isinstance(rank, int):
            raise UserError("policy.lora is for Hugging Face models.")

    def adapter_weights(self) -> dict[str, Tensor]:
        return {}

    def is_commentary(self, source: str, output: str) -> bool:
        """Whether an output says more than the translation."""
        return False

    def export(self, folder: Path, width: int | None = None, sources: Sequence[str] = ()) -> None:
        """Write the model for use without hbfl, if its family has such a form."""

    def export_adapter(self, folder: Path) -> None:
        """Write LoRA adapters as peft loads them, if they sit on a pretrained model as it came."""

    def search_rules(self) -> SearchRules:
        return SearchRules()

    def free_n_best(self, width: int | None = None) -> int:
        """The outputs that a search finds anyway: all of the beam's, if it finishes a whole one."""
        return (width or self.beam_size) if self.search_rules().fills_beam else 1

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
        return [ids[: limit - tail] + ids[-tail:] if ids[limit:] else ids for ids in sequences]

    def tokenize_sources(self, texts: Sequence[str]) -> list[list[int]]:
        return self.clip(self.source_ids(texts))

    def tokenize_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return self.clip(self.target_ids(texts))

    def source_batch(self, texts: Sequence[str]) -> Tokens:
        return Tokens.pad(self.tokenize_sources(texts), self.device)

    def target_batch(self, texts: Sequence[str]) -> Tokens:
        return Tokens.pad(self.tokenize_targets(texts), self.device)


def output_limits(policy: Policy, lengths: Tensor, ratio: float | None) -> Tensor:
    """The most tokens [B] that the output of a source may have, from the sources' `lengths`."""
    own = (lengths - policy.frame).clamp(min=0)
    return ((ratio or policy.max_length_ratio) * own + 10).long().clamp(max=policy.max_length)


def steps_between_checks(device: torch.device) -> int:
    """How often decoding looks for finished rows. On a GPU, each look makes the host wait."""
    return 1 if device.type == "cpu" else 8
