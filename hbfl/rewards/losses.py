"""The estimator's two losses."""

from torch import Tensor
from torch.nn.functional import logsigmoid


def mse_loss(rewards: Tensor, ratings: Tensor) -> Tensor:
    """L_MSE = mean (r - rhat)^2, for rewards [n] and scaled ratings [n]."""
    return (ratings - rewards).square().mean()


def bradley_terry_loss(reward_a: Tensor, reward_b: Tensor, q: Tensor) -> Tensor:
    """L_PW = -mean (Q log P[a > b] + (1 - Q) log P[b > a]), for the raters' shares Q [n].

    P[a > b] = exp rhat_a / (exp rhat_a + exp rhat_b), which is sigmoid(rhat_a - rhat_b).
    """
    margin = reward_a - reward_b
    return -(q * logsigmoid(margin) + (1 - q) * logsigmoid(-margin)).mean()


def damage_loss(intact: Tensor, damaged: Tensor, margin: float) -> Tensor:
    """mean max(0, margin - (rhat - rhat_damaged)).

    Unlike Bradley-Terry, it stops pushing at the margin, and leaves the rest to the ratings.
    """
    return (margin - (intact - damaged)).relu().mean()
