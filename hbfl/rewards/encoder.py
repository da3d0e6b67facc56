"""A small head on multilingual encoders, which compare source and translation token by token."""

from collections.abc import Sequence
from typing import Self

import torch
import transformers
from torch import Tensor, nn

from hbfl.modeling import hub
from hbfl.modeling.checkpoint import Blueprint
from hbfl.rewards import features as measure
from hbfl.rewards.base import Estimator, Scale
from hbfl.rewards.text_encoder import LAYERS, TextEncoder
from hbfl.runs.console import track

_PAIRS_AT_ONCE = 512  # bounds the token states held in memory
_HIDDEN = 32
# Gaussian priors on the weights, each as strong as so many rated items.
_PRIOR, _SENTENCE_PRIOR = 100, 20


class Head(nn.Module):
    """A small network on the `few` match and surface features, plus a linear term in all."""

    mean: Tensor
    spread: Tensor
    scale: Tensor

    def __init__(self, few: int, sentence: int) -> None:
        super().__init__()
        self.few = few
        self.register_buffer("mean", torch.zeros(few + sentence))
        self.register_buffer("spread", torch.ones(few + sentence))
        self.register_buffer("scale", torch.tensor([0.0, 1.0]))
        self.linear = nn.Linear(few + sentence, 1)
        self.hidden, self.output = nn.Linear(few, _HIDDEN), nn.Linear(_HIDDEN, 1, bias=False)
        for weight in *self.linear.parameters(), self.output.weight:
            nn.init.zeros_(weight)

    def calibrate(self, features: Tensor, scale: Scale) -> None:
        self.mean.copy_(features.mean(0))
        # A fault that no rated text has, such as a lost number, must not count a thousandfold.
        self.spread.copy_((spread := features.std(0)).where(spread > 1e-4, 1))
        # Together, the many sentence features count for as much as one of the others.
        self.spread[self.few :] *= (len(self.spread) - self.few) ** 0.5
        self.scale.copy_(torch.tensor(scale))

    @torch.no_grad()
    def ignore_style(self) -> None:
        """Drop the sentence features, which hold the raters' taste in words and register."""
        self.linear.weight[:, self.few :] = 0

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            z = (features - self.mean) / self.spread
            bent = self.output(nn.functional.gelu(self.hidden(z[:, : self.few])))
            centre, unit = self.scale
            rewards: Tensor = centre + unit * (self.linear(z) + bent).squeeze(1)
        return rewards

    def penalty(self) -> Tensor:
        few, sentence = self.linear.weight.tensor_split([self.few], dim=1)
        squares = (weight.square().sum() for weight in (self.hidden.weight, self.output.weight))
        return _PRIOR * sum(squares, few.square().sum()) + _SENTENCE_PRIOR * sentence.square().sum()


class EncoderEstimator(Estimator):
    architecture = "encoder"

    def __init__(self, encoders: Sequence[TextEncoder], files: dict[str, bytes]) -> None:
        super().__init__()
        self.blueprint = Blueprint({"encoders": len(encoders)}, files)
        self.encoders = list(encoders)
        self.readers = nn.ModuleList(encoders)
        few = len(encoders) * LAYERS * measure.MATCH_FEATURES + measure.SURFACE_FEATURES
        self.head = Head(few, sum(2 * encoder.hidden for encoder in encoders))

    @classmethod
    def pretrained(cls, name: str | Sequence[str]) -> Self:
        """An untrained head on one or more encoders, each a hub name or a folder."""
        encoders = list(map(TextEncoder.pretrained, [name] if isinstance(name, str) else name))
        files = {
            f"{number}/{file}": raw
            for number, encoder in enumerate(encoders)
            for file, raw in hub.pack(encoder.model, encoder.tokenizer).items()
        }
        return cls(encoders, files)

    @classmethod
    def restore(cls, blueprint: Blueprint, weights: dict[str, Tensor]) -> Self:
        encoders = []
        for n in range(blueprint.settings["encoders"]):
            files = {name: raw for name, raw in blueprint.files.items() if name.startswith(f"{n}/")}
            parts = hub.unpack(transformers.MODEL_MAPPING, files, weights, f"readers.{n}.model.")
            encoders.append(TextEncoder(*parts))
        estimator = cls(encoders, blueprint.files)
        estimator.load_state_dict(weights)
        return estimator

    def stored_weights(self) -> dict[str, Tensor]:
        weights = self.state_dict().items()
        return {name: w.half() if torch.equal(w.half().float(), w) else w for name, w in weights}

    def featurize(self, sources: Sequence[str], translations: Sequence[str]) -> Tensor:
        # Sorting brings a source's translations together, so that it is encoded once.
        order = sorted(range(len(sources)), key=lambda row: (len(sources[row]), sources[row]))
        features = torch.empty(len(sources), len(self.head.mean))
        for start in track(range(0, len(order), _PAIRS_AT_ONCE), "Encoding texts"):
            rows = order[start : start + _PAIRS_AT_ONCE]
            features[rows] = self._measure([(sources[r], translations[r]) for r in rows]).cpu()
        return features

    def adequacy(self, features: Tensor) -> Tensor:
        """An untrained measure [N]: the mean of the match features."""
        return features[:, : self.head.few - measure.SURFACE_FEATURES].mean(1)

    def calibrate(self, features: Tensor, scale: Scale) -> None:
        self.head.calibrate(features, scale)

    def forward(self, features: Tensor) -> Tensor:
        return self.head.forward(features)

    def penalty(self) -> Tensor:
        return self.head.penalty()

    def _measure(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        matches, sentences, cut = [], [], set()
        for encoder in reversed(self.encoders):
            read = encoder.forward([text for pair in pairs for text in pair])
            cut |= {text for text, (ids, _) in read.items() if len(ids) == encoder.max_tokens}
            states = [(read[x].states, read[y].states) for x, y in pairs]
            with torch.autocast(self.device.type, enabled=False):  # too coarse for cosines
                matches.append(torch.stack([measure.match_features(*s) for s in states]))
                sentences.append(torch.stack([measure.sentence_features(*s) for s in states]))
        self.cut_texts += len(cut)
        surface = [measure.surface_features(x, y, read[x].ids, read[y].ids) for x, y in pairs]
        return torch.cat([*matches, matches[0].new_tensor(surface), *sentences], dim=1)
