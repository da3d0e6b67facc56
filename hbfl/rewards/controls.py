"""Rewards that carry no information. A gain that survives them did not come from the ratings."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hbfl.rewards.base import Reward, collect


def constant(sources: Sequence[str], translations: Sequence[str]) -> Tensor:
    return torch.ones(len(translations))


def shuffled(reward: Reward) -> Reward:
    """The values of `reward`, permuted over the whole batch."""

    def permuted(sources: Sequence[str], translations: Sequence[str]) -> Tensor:
        return collect(reward, sources, translations)[torch.randperm(len(sources))]

    return permuted
