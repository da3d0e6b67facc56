"""A small head on multilingual encoders, which compare source and translation token by token."""

from collections.abc import Sequence
from typing import Self, cast

import torch
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from hbfl.models import hub
from hbfl.models.checkpoint import ModelSpec
from hbfl.rewards import features as measure
from hbfl.rewards.base import Estimator, Scale
from hbfl.rewards.text_encoder import LAYERS, TextEncoder
from hbfl.runs.console import interleaved, track

_PAIRS_AT_ONCE = 512  # bounds the token states held in memory


class Head(nn.Module):
    """An MLP on the first `scalars` features (match and surface), plus a linear term in all."""

    mean: Tensor
    std: Tensor
    scale: Tensor

    def __init__(self, scalars: int, embeddings: int, hidden: int) -> None:
        super().__init__()
        self.scalars = scalars
        self.register_buffer("mean", torch.zeros(scalars + embeddings))
        self.register_buffer("std", torch.ones(scalars + embeddings))
        self.register_buffer("scale", torch.tensor([0.0, 1.0]))
        self.linear = nn.Linear(scalars + embeddings, 1)
        self.hidden, self.output = nn.Linear(scalars, hidden), nn.Linear(hidden, 1, bias=False)
        for weight in *self.linear.parameters(), self.output.weight:
            nn.init.zeros_(weight)

    def calibrate(self, features: Tensor, scale: Scale) -> None:
        self.mean.copy_(features.mean(0))
        # A fault that no rated text has, such as a lost number, must not count a thousandfold.
        self.std.copy_((std := features.std(0)).where(std > 1e-4, 1))
        # Together, the sentence embeddings count for as much as one scalar feature.
        self.std[self.scalars :] *= (len(self.std) - self.scalars) ** 0.5
        self.scale.copy_(torch.tensor(scale))

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            z = (features - self.mean) / self.std
            mlp = self.output(nn.functional.gelu(self.hidden(z[:, : self.scalars])))
            centre, unit = self.scale
            rewards: Tensor = centre + unit * (self.linear(z) + mlp).squeeze(1)
        return rewards

    def penalty(self, prior: float, style_prior: float) -> Tensor:
        """Gaussian priors on the weights, each as strong as so many rated items."""
        scalars, style = self.linear.weight.tensor_split([self.scalars], dim=1)
        squares = (weight.square().sum() for weight in (self.hidden.weight, self.output.weight))
        return prior * sum(squares, scalars.square().sum()) + style_prior * style.square().sum()


class EncoderEstimator(Estimator):
    architecture = "encoder"
    priors = 0.0, 0.0

    def __init__(self, encoders: list[TextEncoder], files: dict[str, bytes], hidden: int) -> None:
        super().__init__()
        self.spec = ModelSpec({"encoders": len(encoders)}, files)
        self.encoders = cast(Sequence[TextEncoder], nn.ModuleList(encoders))
        scalars = len(encoders) * LAYERS * measure.MATCH_FEATURES + measure.SURFACE_FEATURES
        self.head = Head(scalars, sum(2 * encoder.hidden for encoder in encoders), hidden)

    @classmethod
    def pretrained(
        cls,
        name: str | Sequence[str],
        hidden: PositiveInt,
        prior: NonNegativeFloat,
        style_prior: NonNegativeFloat,
        int8: bool = False,
    ) -> Self:
        """An untrained head on one or more encoders, each a hub name or a folder."""
        names = [name] if isinstance(name, str) else name
        encoders = [TextEncoder.pretrained(each, int8) for each in names]
        files = {
            f"{number}/{file}": raw
            for number, encoder in enumerate(encoders)
            for file, raw in hub.pack(encoder.model, encoder.tokenizer).items()
        }
        estimator = cls(encoders, files, hidden)
        estimator.priors = prior, style_prior
        return estimator

    @classmethod
    def restore(cls, spec: ModelSpec, weights: dict[str, Tensor]) -> Self:
        encoders = []
        for n in range(spec.settings["encoders"]):
            files = {name: raw for name, raw in spec.files.items() if name.startswith(f"{n}/")}
            encoders.append(TextEncoder.restore(files, weights, f"encoders.{n}.model."))
        estimator = cls(encoders, spec.files, len(weights["head.hidden.bias"]))
        estimator.head.load_state_dict(
            {name: weights[f"head.{name}"] for name in estimator.head.state_dict()}
        )
        return estimator

    def stored_weights(self) -> dict[str, Tensor]:
        def shortest(w: Tensor) -> Tensor:
            return w.half() if w.is_floating_point() and w.half().float().equal(w) else w

        return {name: shortest(weight) for name, weight in self.state_dict().items()}

    def featurize(self, sources: Sequence[str], translations: Sequence[str]) -> Tensor:
        # Sorting brings a source's translations together, so that it is encoded once.
        order = sorted(range(len(sources)), key=lambda row: (len(sources[row]), sources[row]))
        features = torch.empty(len(sources), len(self.head.mean))
        starts = range(0, len(order), _PAIRS_AT_ONCE)
        for start in track(interleaved(starts), "Scoring translations"):
            rows = order[start : start + _PAIRS_AT_ONCE]
            features[rows] = self._measure([(sources[r], translations[r]) for r in rows]).cpu()
        return features

    def adequacy(self, features: Tensor) -> Tensor:
        return features[:, : self.head.scalars - measure.SURFACE_FEATURES].mean(1)

    def ignore_style(self) -> None:
        for weight in self.head.linear.weight, self.control_weights.get("head.linear.weight"):
            if weight is not None:
                weight.data[:, self.head.scalars :] = 0

    def calibrate(self, features: Tensor, scale: Scale) -> None:
        self.head.calibrate(features, scale)

    def forward(self, features: Tensor) -> Tensor:
        return self.head.forward(features)

    def penalty(self) -> Tensor:
        return self.head.penalty(*self.priors)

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
