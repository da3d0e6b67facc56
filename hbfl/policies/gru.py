"""The paper's model: a bidirectional GRU encoder and a GRU decoder with MLP attention."""

import random
from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from hbfl.data.batching import Tokens
from hbfl.data.corpus import Corpus
from hbfl.modeling.checkpoint import Blueprint
from hbfl.modeling.subwords import BOS, EOS, Subwords
from hbfl.policies.base import Memory, Policy, shift_right

_VOCABULARY_SAMPLE = 2_000_000  # sentences; more only slows BPE down


class _Attended(NamedTuple):
    """Sources as attention sees them, one row per output."""

    keys: Tensor  # [N, S, hidden], projected once per sentence
    values: Tensor  # [N, S, 2 hidden]
    padding: Tensor  # [N, S]


class _State(NamedTuple):
    hidden: Tensor  # [N, hidden]
    context: Tensor  # [N, 2 hidden]


class MlpAttention(nn.Module):
    """Bahdanau et al. (2015): weights are softmax_j of v . tanh(W s + U h_j)."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.key = nn.Linear(2 * hidden, hidden)
        self.query = nn.Linear(hidden, hidden, bias=False)
        self.energy = nn.Linear(hidden, 1, bias=False)

    def forward(self, state: Tensor, source: _Attended) -> Tensor:
        energy = self.energy(torch.tanh(source.keys + self.query(state)[:, None])).squeeze(2)
        weights = energy.masked_fill(source.padding, -torch.inf).softmax(1)
        return torch.bmm(weights[:, None], source.values).squeeze(1)


class GruPolicy(Policy):
    """One layer each side. Both languages and the output layer share one embedding table."""

    architecture = "gru"
    eos = EOS
    max_length = 512

    def __init__(
        self, subwords: Subwords, embedding: int, hidden: int, dropout: float, beam_size: int
    ) -> None:
        super().__init__()
        sizes = {"embedding": embedding, "hidden": hidden, "dropout": dropout}
        self.blueprint = Blueprint({**sizes, "beam_size": beam_size}, {"bpe": subwords.model})
        self.subwords, self.beam_size = subwords, beam_size
        self.embedding = nn.Embedding(len(subwords), embedding)
        nn.init.normal_(self.embedding.weight, std=embedding**-0.5)
        self.encoder = nn.GRU(embedding, hidden, batch_first=True, bidirectional=True)
        self.bridge = nn.Linear(2 * hidden, hidden)
        self.cell = nn.GRUCell(embedding + 2 * hidden, hidden)
        self.attention = MlpAttention(hidden)
        self.readout = nn.Linear(3 * hidden, embedding)
        self.output_bias = nn.Parameter(torch.zeros(len(subwords)))
        self.dropout = nn.Dropout(dropout)

    @classmethod
    def untrained(
        cls,
        corpus: Corpus,
        vocabulary: PositiveInt,
        embedding: PositiveInt,
        hidden: PositiveInt,
        dropout: Annotated[float, Field(ge=0, lt=1)],
        beam_size: PositiveInt,
    ) -> Self:
        """Random weights, with subwords learned from both sides of `corpus`."""
        texts = corpus.sources + corpus.references
        if len(texts) > _VOCABULARY_SAMPLE:
            texts = random.Random(0).sample(texts, _VOCABULARY_SAMPLE)
        return cls(Subwords.learn(texts, vocabulary), embedding, hidden, dropout, beam_size)

    @classmethod
    def restore(cls, blueprint: Blueprint, weights: dict[str, Tensor]) -> Self:
        policy = cls(Subwords(blueprint.files["bpe"]), **blueprint.settings)
        policy.load_state_dict(weights)
        return policy

    def source_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return self.subwords.encode(texts)

    target_ids = source_ids

    def detokenize(self, ids: Sequence[Sequence[int]]) -> list[str]:
        return self.subwords.decode(ids)

    def disable_dropout(self) -> None:
        self.train()  # cuDNN has no backward pass for an RNN in eval mode
        self.dropout.eval()

    def encode(self, source: Tokens) -> Memory:
        packed = pack_padded_sequence(
            self._embed(source.ids), source.lengths.cpu(), batch_first=True, enforce_sorted=False
        )
        states, _ = pad_packed_sequence(self.encoder(packed)[0], batch_first=True)
        return Memory(states, source.mask)

    def decoder(self, memory: Memory) -> "_GruDecoder":
        return _GruDecoder(self, memory)

    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Tensor:
        source, state = self._start(memory, rows)
        states = []
        for embedded in self._embed(shift_right(target, [BOS])).unbind(1):
            state = self._advance(embedded, state, source)
            states.append(torch.cat(state, dim=1))
        return self._project(torch.stack(states, dim=1)[target.mask])

    def _embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self.dropout(self.embedding(ids) * self.embedding.embedding_dim**0.5)
        return embedded

    def _start(self, memory: Memory, rows: Tensor) -> tuple[_Attended, _State]:
        mean = memory.states.sum(1) / memory.mask.sum(1, keepdim=True)  # padding is zero
        keys = self.attention.key(memory.states)
        source = _Attended(keys[rows], memory.states[rows], ~memory.mask[rows])
        return source, _State(torch.tanh(self.bridge(mean))[rows], mean[rows])

    def _advance(self, embedded: Tensor, state: _State, source: _Attended) -> _State:
        hidden = self.cell(torch.cat([embedded, state.context], dim=1), state.hidden)
        return _State(hidden, self.attention(hidden, source))

    def _project(self, states: Tensor) -> Tensor:
        features = self.dropout(torch.tanh(self.readout(states)))
        return nn.functional.linear(features, self.embedding.weight, self.output_bias)


class _GruDecoder:
    def __init__(self, policy: GruPolicy, memory: Memory) -> None:
        self.policy = policy
        self.origin = torch.arange(len(memory.mask), device=memory.mask.device)
        self.source, self.state = policy._start(memory, self.origin)

    def step(self, previous: Tensor | None) -> Tensor:
        tokens = torch.full_like(self.origin, BOS) if previous is None else previous
        self.state = self.policy._advance(self.policy._embed(tokens), self.state, self.source)
        return self.policy._project(torch.cat(self.state, dim=1))

    def select(self, rows: Tensor) -> None:
        self.state = _State(*(part[rows] for part in self.state))
        if not torch.equal(self.origin[rows], self.origin):  # beams mostly keep their source
            self.origin = self.origin[rows]
            self.source = _Attended(*(part[rows] for part in self.source))
