"""Reward shaping: penalties that keep a policy from gaming its reward."""

import math
from collections.abc import Mapping
from typing import Protocol

import torch
from torch import Tensor, nn

from hbfl.learners.baselines import RunningMean


class LengthControl(Protocol):
    max_ratio: float  # times the expected length; what goes beyond earns no length credit
    momentum: float  # of the mean length error, per step
    gain: float  # how much of a validation's length error moves the target
    leeway: float  # how far the target may move


class Penalties(nn.Module):
    """Weights are in standard deviations of the reward among one source's samples.

    They thus mean the same for any reward. With all of them 0, rewards stay as they are.
    """

    length_error: Tensor
    target_ratio: Tensor

    def __init__(
        self, control: LengthControl, kl: float = 0.0, length: float = 0.0, degenerate: float = 0.0
    ) -> None:
        super().__init__()
        self.control, self.kl, self.length, self.degenerate = control, kl, length, degenerate
        self.reward_std = RunningMean()
        self.register_buffer("length_error", torch.zeros(()))
        self.register_buffer("target_ratio", torch.ones(()))

    def forward(self, rewards: Tensor, diagnostics: Mapping[str, Tensor]) -> Tensor:
        """Rewards and diagnostics are [B, k]."""
        cost = self.degenerate * (diagnostics["unfinished"] + diagnostics["repetition"])
        if self.kl:
            cost = cost + self.kl * diagnostics["kl"]
        if self.length and "length_ratio" in diagnostics:
            cost = cost + self.length * self._length_cost(diagnostics["length_ratio"])
        std = rewards.std(1) if rewards.shape[1] > 1 else rewards.std(0, correction=0)
        shaped: Tensor = rewards - self.reward_std(std) * cost
        return shaped

    def update_target(self, ratio: float) -> None:
        """Take in a validation's length ratio: search and longer sources differ from samples."""
        if math.isfinite(ratio):
            gain, leeway = self.control.gain, self.control.leeway
            self.target_ratio.add_(gain * (1 - ratio)).clamp_(1 - leeway, 1 + leeway)

    def _length_cost(self, ratios: Tensor) -> Tensor:
        """Each sample's share in the gradient of (mean ratio - target)^2 / 2.

        Only the mean is held, since a single good translation may well be short or long.
        """
        ratios = ratios.clamp(max=self.control.max_ratio)
        self.length_error.lerp_(ratios.mean() - self.target_ratio, 1 - self.control.momentum)
        return self.length_error * (ratios - 1)
