"""What is taken off a sample's reward, so that the policy cannot gain by leaving good sense."""

import math
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from hbfl.learners.baselines import RunningMean

_LONGEST = 1.5  # times the expected length; what goes beyond is babble, and earns no length credit
_MEMORY = 0.8  # of the length estimate, per step
_CORRECTION, _LEEWAY = 0.7, 0.15  # of the length aimed at


class Penalties(nn.Module):
    """Weights are in standard deviations of the reward among one source's samples.

    They thus mean the same for any reward. With all of them 0, rewards stay as they are.
    """

    excess: Tensor
    aim: Tensor

    def __init__(self, kl: float = 0.0, length: float = 0.0, degenerate: float = 0.0) -> None:
        super().__init__()
        self.kl, self.length, self.degenerate = kl, length, degenerate
        self.spread = RunningMean()
        self.register_buffer("excess", torch.zeros(()))
        self.register_buffer("aim", torch.ones(()))

    def forward(self, rewards: Tensor, signs: Mapping[str, Tensor]) -> Tensor:
        """Rewards and signs are [B, k]."""
        cost = self.degenerate * (signs["unfinished"] + signs["repetition"])
        if self.kl:
            cost = cost + self.kl * signs["kl"]
        if self.length and "length_ratio" in signs:
            cost = cost + self.length * self._length_cost(signs["length_ratio"].clamp(max=_LONGEST))
        spread = rewards.std(1) if rewards.shape[1] > 1 else rewards.std(0, correction=0)
        guarded: Tensor = rewards - self.spread(spread) * cost
        return guarded

    def correct_aim(self, ratio: float) -> None:
        """Take in a validation's length ratio: search and longer sources differ from samples."""
        if math.isfinite(ratio):
            self.aim.add_(_CORRECTION * (1 - ratio)).clamp_(1 - _LEEWAY, 1 + _LEEWAY)

    def _length_cost(self, ratios: Tensor) -> Tensor:
        """Each sample's share in the gradient of (mean ratio - aim)^2 / 2.

        Only the mean is held, since a single good translation may well be short or long.
        """
        self.excess.lerp_(ratios.mean() - self.aim, 1 - _MEMORY)
        return self.excess * (ratios - 1)
