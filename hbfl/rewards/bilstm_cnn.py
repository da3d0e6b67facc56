"""The paper's estimator: a biLSTM per language, then convolutions over both and max-pooling."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Self

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from hbfl.data.lengths import by_length
from hbfl.data.tokens import Tokens
from hbfl.models.checkpoint import ModelSpec
from hbfl.models.subwords import Subwords
from hbfl.rewards.base import Estimator

_WIDTHS = range(2, 16)
_MAX_TOKENS = 512
_CHUNK_TOKENS = 1500


class _BiLstm(nn.Module):
    def __init__(self, vocabulary: int, embedding: int, hidden: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, embedding)
        self.lstm = nn.LSTM(embedding, hidden, batch_first=True, bidirectional=True)

    def forward(self, ids: Tensor) -> Tensor:
        """States [N, T, 2 hidden] for ids [N, T] padded with -1; zero at the padding."""
        embedded, real = self.embedding(ids.clamp(min=0)), (ids >= 0)[:, :, None]
        # Padding must come last in each direction. A second, right-aligned copy sees to that, and
        # keeps PyTorch on its fused kernel, which packed sequences would not.
        shifted = torch.arange(ids.shape[1], device=ids.device)[:, None] + real.sum(1, keepdim=True)
        order = shifted % ids.shape[1]
        states = self.lstm(torch.cat([embedded, embedded.take_along_dim(order, 1)]))[0]
        (forwards, _), (_, backwards) = (copy.chunk(2, dim=2) for copy in states.chunk(2))
        return torch.cat([forwards, backwards.take_along_dim(order.argsort(1), 1)], dim=2) * real


class BiLstmCnn(Estimator):
    architecture = "bilstm_cnn"

    def __init__(
        self, subwords: Subwords, embedding: int, hidden: int, filters: int, dropout: float
    ) -> None:
        super().__init__()
        sizes = {"embedding": embedding, "hidden": hidden, "filters": filters, "dropout": dropout}
        self.spec = ModelSpec(sizes, {"bpe": subwords.model})
        self.subwords = subwords
        self.source = _BiLstm(len(subwords), embedding, hidden)
        self.translation = _BiLstm(len(subwords), embedding, hidden)
        self.convolutions = nn.ModuleList(nn.Conv1d(4 * hidden, filters, w) for w in _WIDTHS)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(len(_WIDTHS) * filters, 1)
        nn.init.constant_(self.output.bias, 0.5)  # start where the leaky ReLU passes gradient

    @classmethod
    def untrained(
        cls,
        texts: Iterable[str],
        vocabulary: PositiveInt,
        embedding: PositiveInt,
        hidden: PositiveInt,
        filters: PositiveInt,
        dropout: Annotated[float, Field(ge=0, lt=1)],
    ) -> Self:
        """Random weights, with subwords learned from `texts`."""
        return cls(Subwords.learn(texts, vocabulary), embedding, hidden, filters, dropout)

    @classmethod
    def restore(cls, spec: ModelSpec, weights: dict[str, Tensor]) -> Self:
        estimator = cls(Subwords(spec.files["bpe"]), **spec.settings)
        estimator.load_state_dict(weights)
        return estimator

    def featurize(self, sources: Sequence[str], translations: Sequence[str]) -> Tensor:
        """Subword ids [N, 2, T] of source and translation, padded with -1."""
        sequences = self.subwords.encode([*sources, *translations])
        self.cut_texts += sum(len(ids) > _MAX_TOKENS for ids in sequences)
        ids, mask = Tokens.pad([ids[:_MAX_TOKENS] for ids in sequences])
        return ids.masked_fill(~mask, -1).int().view(2, len(sources), -1).transpose(0, 1)

    def forward(self, features: Tensor) -> Tensor:
        chunks = by_length((features >= 0).any(1).sum(1).tolist(), _CHUNK_TOKENS)
        rewards = torch.cat([self._rewards(features[rows]) for rows in chunks])
        return rewards[torch.tensor([row for rows in chunks for row in rows]).argsort()]

    def _rewards(self, features: Tensor) -> Tensor:
        filled = (features >= 0).any(1)
        length = int(filled.sum(1).max())
        source, translation = features[..., :length].unbind(1)
        states = torch.cat([self.source(source), self.translation(translation)], dim=2).mT
        # One window starts at each real position, so a batch's padding changes no reward.
        pooled = []
        for width, convolution in zip(_WIDTHS, self.convolutions, strict=True):
            windows = convolution(nn.functional.pad(states, (0, width - 1))).relu()
            pooled.append((windows * filled[:, None, :length]).max(2).values)
        return nn.functional.leaky_relu(self.output(self.dropout(torch.cat(pooled, 1)))).squeeze(1)
