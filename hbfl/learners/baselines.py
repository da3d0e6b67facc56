"""Control variates: what is subtracted from rewards to lower the gradient's variance."""

import torch
from torch import Tensor, nn


class RunningMean(nn.Module):
    """The mean of all rewards so far, the current batch included."""

    mean: Tensor
    count: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("count", torch.zeros((), dtype=torch.long))

    def forward(self, rewards: Tensor) -> Tensor:
        self.count += rewards.numel()
        self.mean += (rewards - self.mean).sum() / self.count
        return self.mean.clone()
