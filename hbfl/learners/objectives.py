"""The paper's objectives, as losses to minimise. Shapes: B sources, k samples of each."""

from collections.abc import Callable

from pydantic import PositiveFloat
from torch import Tensor

# From log p_tau [B, k] and rewards less their baseline [B, k] to a loss.
SampledObjective = Callable[[Tensor, Tensor], Tensor]


def opl_weights(log_probs: Tensor, lengths: Tensor) -> Tensor:
    """pbar_h = p_h / sum_b p_b over the minibatch, with p = exp(mean token log-probability)."""
    return (log_probs / lengths).softmax(0)


def opl(log_probs: Tensor, lengths: Tensor, rewards: Tensor) -> Tensor:
    """Off-policy learning: -sum_h r_h pbar_h, for logged translations [B]."""
    return -(rewards * opl_weights(log_probs, lengths)).sum()


def reinforce(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """The score-function estimator: -mean_s sum_i (r_si - b) log p_tau(y_si | x_s)."""
    return -(advantages * log_probs).sum(1).mean()


def mrt(log_probs: Tensor, advantages: Tensor, alpha: PositiveFloat = 0.005) -> Tensor:
    """Minimum risk training: -mean_s sum_i (r_si - b) q_si, with q = softmax_i(alpha log p_tau)."""
    return -(advantages * (alpha * log_probs).softmax(1)).sum(1).mean()


def effective_sample_size(weights: Tensor) -> Tensor:
    """How many equally weighted items these normalised weights are worth."""
    return weights.square().sum().reciprocal()
