"""The paper's model: a bidirectional GRU encoder and a GRU decoder with MLP attention."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, Self

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from hbfl.data.corpus import Corpus
from hbfl.data.tokens import Memory, Predictions, Tokens
from hbfl.kernels.grid import Grid
from hbfl.kernels.gru import gru_update, run_bidirectional, stepwise
from hbfl.kernels.linear import Linear, linear
from hbfl.models.checkpoint import ModelSpec
from hbfl.models.subwords import BOS, EOS, Subwords
from hbfl.policies.base import Policy


class _Attended(NamedTuple):
    """Sources as attention sees them."""

    keys: Tensor  # [B, S, hidden], 2 U h, projected once per sentence
    values: Tensor  # [B, S, 2 hidden]
    padding: Tensor  # [B, S]

    def of(self, rows: Tensor | slice) -> _Attended:
        return _Attended(*(part[rows] for part in self))


class _State(NamedTuple):
    hidden: Tensor  # [N, hidden]
    context: Tensor  # [N, 2 hidden]

    def of(self, rows: Tensor | slice) -> _State:
        return _State(*(part[rows] for part in self))


class MlpAttention(nn.Module):
    """Bahdanau et al. (2015): weights are softmax_j of v . tanh(W s + U h_j)."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.key = Linear(2 * hidden, hidden)
        self.query = Linear(hidden, hidden, bias=False)
        self.energy = nn.Linear(hidden, 1, bias=False)

    def forward(self, queries: Tensor, source: _Attended) -> Tensor:
        """Contexts [B, width, 2 hidden] for the projected states W s [B, width, hidden]."""
        # tanh x = 2 sigmoid 2x - 1, which is far quicker. The softmax drops the constant.
        doubled = torch.add(source.keys[:, None], queries[:, :, None], alpha=2)
        energy = doubled.sigmoid_() @ (2 * self.energy.weight[0])
        return energy.masked_fill(source.padding[:, None], -torch.inf).softmax(2) @ source.values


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
        self.spec = ModelSpec({**sizes, "beam_size": beam_size}, {"bpe": subwords.model})
        self.subwords, self.vocabulary, self.beam_size = subwords, len(subwords), beam_size
        self.embedding = nn.Embedding(len(subwords), embedding)
        nn.init.normal_(self.embedding.weight, std=embedding**-0.5)
        self.encoder = nn.GRU(embedding, hidden, batch_first=True, bidirectional=True)
        self.bridge = Linear(2 * hidden, hidden)
        self.cell = nn.GRUCell(embedding + 2 * hidden, hidden)
        self.attention = MlpAttention(hidden)
        self.readout = Linear(3 * hidden, embedding)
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
        return cls(Subwords.learn(texts, vocabulary), embedding, hidden, dropout, beam_size)

    @classmethod
    def restore(cls, spec: ModelSpec, weights: dict[str, Tensor]) -> Self:
        policy = cls(Subwords(spec.files["bpe"]), **spec.settings)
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
        lengths = source.lengths.cpu()
        packed = pack_padded_sequence(source.ids, lengths, batch_first=True, enforce_sorted=False)
        states = run_bidirectional(self.encoder, packed._replace(data=self._embed(packed.data)))
        return Memory(pad_packed_sequence(states, batch_first=True)[0], source.mask)

    def decoder(self, memory: Memory, width: int, steps: int) -> _GruDecoder:
        return _GruDecoder(self, memory, width)

    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Predictions:
        ids, lengths = target.shift_right([BOS]), target.lengths.cpu()
        packed = pack_padded_sequence(ids, lengths, batch_first=True, enforce_sorted=False)
        (source, state), rows = self._start(memory), rows[packed.sorted_indices]
        source, state = source.of(rows), state.of(rows)
        advance, states = self._recurrence(), []
        for inputs in self._inputs(packed.data).split(packed.batch_sizes.tolist()):
            if len(inputs) < len(state.hidden):  # the longest targets come first
                state = state.of(slice(len(inputs)))
            if len(inputs) <= 0.8 * len(source.keys):
                source = source.of(slice(len(inputs)))
            owners = torch.arange(len(inputs), device=ids.device)
            state = advance(inputs, state, source, Grid(owners, owners, len(source.keys), 1))
            states.append(torch.cat(state, dim=1))
        numbers = torch.arange(len(packed.data), device=ids.device)
        places = pad_packed_sequence(packed._replace(data=numbers), True, 0, ids.shape[1])[0]
        return Predictions(self._project(torch.cat(states)), places[target.mask])

    def _embed(self, ids: Tensor) -> Tensor:
        embedded: Tensor = self.dropout(self.embedding(ids) * self.embedding.embedding_dim**0.5)
        return embedded

    def _inputs(self, ids: Tensor) -> Tensor:
        """The words' share of the cell's input, which needs no recurrence."""
        weight = self.cell.weight_ih[:, : self.embedding.embedding_dim]
        return linear(self._embed(ids), weight, self.cell.bias_ih)

    def _start(self, memory: Memory) -> tuple[_Attended, _State]:
        mean = memory.states.sum(1) / memory.mask.sum(1, keepdim=True)  # padding is zero
        keys = 2 * self.attention.key(memory.states)
        source = _Attended(keys, memory.states.to(keys.dtype), ~memory.mask)
        return source, _State(self.bridge(mean).float().tanh(), mean)

    def _recurrence(self) -> Callable[[Tensor, _State, _Attended, Grid], _State]:
        from_context = stepwise(self.cell.weight_ih[:, self.embedding.embedding_dim :])
        from_hidden = stepwise(self.cell.weight_hh, self.cell.bias_hh)
        query = stepwise(self.attention.query.weight)

        def advance(inputs: Tensor, state: _State, source: _Attended, grid: Grid) -> _State:
            inputs = inputs + from_context(state.context)
            hidden = gru_update(inputs, from_hidden(state.hidden), state.hidden)
            return _State(hidden, grid.gather(self.attention(grid.spread(query(hidden)), source)))

        return advance

    def _project(self, states: Tensor) -> Tensor:
        features = self.dropout(torch.tanh(self.readout(states)))
        return linear(features, self.embedding.weight, self.output_bias)


class _GruDecoder:
    def __init__(self, policy: GruPolicy, memory: Memory, width: int) -> None:
        self.policy, self.advance = policy, policy._recurrence()
        self.source, self.state = policy._start(memory)
        sources = len(memory.mask)
        self.grid = Grid.of(torch.arange(sources, device=memory.mask.device), sources, width)

    def step(self, previous: Tensor | None) -> Tensor:
        tokens = torch.full_like(self.grid.owners, BOS) if previous is None else previous
        self.state = self.advance(self.policy._inputs(tokens), self.state, self.source, self.grid)
        return self.policy._project(torch.cat(self.state, dim=1))

    def select(self, rows: Tensor) -> None:
        self.state = self.state.of(rows)
        self.grid, kept = self.grid.select(rows)
        if kept is not None:
            self.source = self.source.of(kept)
