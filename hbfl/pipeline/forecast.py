"""Rough times for a dry run: a stage's multiplications, at the rate measured on this device."""

import time
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import torch
import transformers

from hbfl.kernels.linear import linear
from hbfl.models import hub
from hbfl.models.tensor_files import peek
from hbfl.pipeline.settings.train import TrainSettings
from hbfl.policies import HfPolicy
from hbfl.rewards.text_encoder import split_name

_EFFICIENCY = 0.45  # of a stage, against one large product
_STEP = 0.015  # seconds that an update takes however small its model
_CHARACTERS = 3.5  # per token
_ENCODER_SPEEDUP = 3  # from int8 and from whole sentences at a time


class Forecast:
    def __init__(self, settings: TrainSettings, device: torch.device) -> None:
        self.settings, self.device = settings, device

    @property
    def beam_size(self) -> int:
        config = self.settings.policy
        own = HfPolicy.kinds[self._translator].beam_size if config.name else 4
        return int(config.beam_size or config.model.get("beam_size", own))

    def translating(self, sources: Sequence[str], count: int) -> float:
        return self._passes(self._policy_size, sources, count * (1 + self.beam_size) / 2)

    def training(self, sources: Sequence[str], steps: int, batch: int, passes: float = 3) -> float:
        """A gradient takes three passes over its text."""
        return steps * (_STEP + self._passes(self._policy_size, sources, batch * passes))

    def estimating(self, sources: Sequence[str], count: float, steps: int = 0) -> float:
        size = sum(
            hub.describe(transformers.AutoModel, *split_name(n)).size for n in self._encoders
        )
        return steps * _STEP + self._passes(size, sources, count) / _ENCODER_SPEEDUP

    def downloads(self, with_estimator: bool) -> dict[str, float]:
        """The bytes of each model that is not on disk."""
        kinds: dict[str, Any] = dict.fromkeys(
            self._encoders * with_estimator, transformers.AutoModel
        )
        if name := self.settings.policy.name:
            kinds[name] = self._translator
        named = {split_name(name)[0]: kind for name, kind in kinds.items()}
        return {n: hub.describe(k, n).bytes for n, k in named.items() if not hub.is_on_disk(n)}

    @property
    def _encoders(self) -> list[str]:
        return self.settings.estimator.name or []

    @cached_property
    def _translator(self) -> Any:
        return hub.translator_class(str(self.settings.policy.name))

    @cached_property
    def _policy_size(self) -> float:
        config = self.settings.policy
        if config.checkpoint:
            sizes = [weight.numel() for weight in peek(config.checkpoint)["weights"].values()]
            return float(sum(sizes) - max(sizes) * (sizes.count(max(sizes)) - 1))  # tied tables
        if config.name:
            return hub.describe(self._translator, config.name).size
        return 20.0 * float(config.model.get("hidden", 512)) ** 2  # a GRU's cells and attention

    @cached_property
    def _flops(self) -> float:
        size = 1024 if self.device.type == "cpu" else 4096
        x, times = torch.ones(size, size, device=self.device), []
        for _ in range(3):
            start = time.perf_counter()
            linear(x, x).sum().item()
            times.append(time.perf_counter() - start)
        return _EFFICIENCY * 2 * size**3 / min(times)

    def _passes(self, size: float, sources: Sequence[str], count: float) -> float:
        """Seconds for `count` sentences like `sources` to pass through so many weights."""
        tokens = sum(map(len, sources)) / max(1, len(sources)) / _CHARACTERS
        return 2 * size * tokens * count / self._flops


def planned_steps(options: Mapping[str, Any], batches: float) -> int:
    """The updates that a trainer's options allow, with so many batches to an epoch."""
    limits = options.get("max_steps", -1), options.get("max_epochs", -1) * max(1, batches)
    return int(min((limit for limit in limits if limit >= 0), default=batches))


def validations(options: Mapping[str, Any], steps: int) -> int:
    interval = options.get("val_check_interval")
    return 1 + (-(-steps // interval) if isinstance(interval, int) else 1)
