"""A head on a frozen multilingual encoder, which compares source and translation token by token."""

import math
from collections.abc import Sequence
from typing import Any, Self

import torch
import transformers
from torch import Tensor, nn

from hbfl.data.batching import Tokens, by_length
from hbfl.modeling import hub
from hbfl.modeling.checkpoint import Blueprint
from hbfl.rewards.base import Estimator
from hbfl.runs.console import track

_LAYERS = 4  # compared at evenly spaced depths
_FEATURES = 5 * _LAYERS + 3
_PAIRS_AT_ONCE = 1024  # bounds the token states held in memory
_BATCH_TOKENS = 1000


def match_features(source: Tensor, translation: Tensor) -> Tensor:
    """[5 layers] from token states [layers, tokens, hidden].

    Per layer: the mean and the worst of each token's best cosine match on the other side, in
    both directions, and the cosine of the two mean vectors.
    """
    cosines = (
        nn.functional.normalize(source, dim=2) @ nn.functional.normalize(translation, dim=2).mT
    )
    covered, supported = cosines.amax(2), cosines.amax(1)
    whole = torch.cosine_similarity(source.mean(1), translation.mean(1))
    return torch.cat(
        [covered.mean(1), covered.amin(1), supported.mean(1), supported.amin(1), whole]
    )


def length_features(source_tokens: int, translation_tokens: int) -> list[float]:
    ratio = math.log(translation_tokens / source_tokens)
    return [math.log(source_tokens), ratio, abs(ratio)]


class EncoderEstimator(Estimator):
    architecture = "encoder"
    mean: Tensor
    spread: Tensor

    def __init__(self, encoder: Any, tokenizer: Any) -> None:
        super().__init__()
        self.blueprint = Blueprint({}, hub.pack(encoder, tokenizer))
        self.encoder, self.tokenizer = encoder.requires_grad_(False).eval(), tokenizer
        self.max_tokens = hub.max_positions(encoder, tokenizer)
        depth = encoder.config.num_hidden_layers
        self.layers = [math.ceil(depth * (i + 1) / _LAYERS) for i in range(_LAYERS)]
        self.register_buffer("mean", torch.zeros(_FEATURES))
        self.register_buffer("spread", torch.ones(_FEATURES))
        self.head = nn.Linear(_FEATURES, 1)
        nn.init.zeros_(self.head.weight)
        nn.init.constant_(self.head.bias, 0.5)

    @classmethod
    def pretrained(cls, name: str) -> Self:
        """An untrained head on the encoder `name`, from the hub or a folder."""
        hub.check_encoder(name)
        return cls(*hub.load_pretrained(transformers.AutoModel, name))

    @classmethod
    def restore(cls, blueprint: Blueprint, weights: dict[str, Tensor]) -> Self:
        estimator = cls(
            *hub.unpack(transformers.MODEL_MAPPING, blueprint.files, weights, "encoder.")
        )
        estimator.load_state_dict(weights)
        return estimator

    @torch.no_grad()
    def featurize(self, sources: Sequence[str], translations: Sequence[str]) -> Tensor:
        self.encoder.eval()
        features = torch.empty(len(sources), _FEATURES)
        # Sorting brings a source's translations together, so that it is encoded once.
        order = sorted(range(len(sources)), key=lambda row: (len(sources[row]), sources[row]))
        for start in track(range(0, len(order), _PAIRS_AT_ONCE), "Encoding texts"):
            rows = order[start : start + _PAIRS_AT_ONCE]
            states = self._token_states([side[r] for r in rows for side in (sources, translations)])
            for row in rows:
                x, y = states[sources[row]], states[translations[row]]
                lengths = x.new_tensor(length_features(x.shape[1], y.shape[1]))
                with torch.autocast(self.device.type, enabled=False):  # too coarse for cosines
                    features[row] = torch.cat([match_features(x, y), lengths])
        return features

    def calibrate(self, features: Tensor) -> None:
        self.mean.copy_(features.mean(0))
        self.spread.copy_(features.std(0).clamp(min=1e-4))

    def forward(self, features: Tensor) -> Tensor:
        rewards: Tensor = self.head((features - self.mean) / self.spread)
        return rewards.squeeze(1)

    def _token_states(self, texts: Sequence[str]) -> dict[str, Tensor]:
        """[layers, tokens, hidden] for each distinct text."""
        texts = list(dict.fromkeys(texts))
        encoded = self.tokenizer(texts, truncation=True, max_length=self.max_tokens)["input_ids"]
        self.cut_texts += sum(len(ids) == self.max_tokens for ids in encoded)
        states = {}
        for rows in by_length(list(map(len, encoded)), _BATCH_TOKENS):
            ids, mask = Tokens.pad([encoded[row] for row in rows], self.device)
            ids = ids.masked_fill(~mask, self.tokenizer.pad_token_id)
            hidden = self.encoder(ids, attention_mask=mask, output_hidden_states=True).hidden_states
            chosen = torch.stack([hidden[layer] for layer in self.layers], dim=1).float()
            for row, layers in zip(rows, chosen, strict=True):
                states[texts[row]] = layers[:, : len(encoded[row])]
        return states
