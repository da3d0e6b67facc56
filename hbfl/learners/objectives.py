"""The objectives, as losses to minimise. Shapes: B sources, k samples of each.

An on-policy objective takes log p_tau [B, k] and the rewards less their baseline [B, k], and if it
names them, the `lengths` [B, k] in tokens.
"""

from pydantic import PositiveFloat
from torch import Tensor
from torch.nn.functional import logsigmoid

from hbfl.rewards.losses import bradley_terry_loss


def opl_weights(log_probs: Tensor, lengths: Tensor) -> Tensor:
    """pbar_h = p_h / sum_b p_b over the minibatch, with p = exp(mean token log-probability)."""
    return (log_probs / lengths).softmax(0)


def opl(log_probs: Tensor, lengths: Tensor, rewards: Tensor) -> Tensor:
    """Off-policy learning: -sum_h r_h pbar_h, for logged translations [B]."""
    return -(rewards * opl_weights(log_probs, lengths)).sum()


def reinforce(log_probs: Tensor, advantages: Tensor) -> Tensor:
    """The score-function estimator: -mean_s sum_i (r_si - b) log p_tau(y_si | x_s)."""
    return -(advantages * log_probs).sum(1).mean()


def mrt(log_probs: Tensor, advantages: Tensor, alpha: PositiveFloat) -> Tensor:
    """Minimum risk training: -mean_s sum_i (r_si - b) q_si, with q = softmax_i(alpha log p_tau)."""
    return -(advantages * (alpha * log_probs).softmax(1)).sum(1).mean()


def rloo(log_probs: Tensor, rewards: Tensor) -> Tensor:
    """REINFORCE with the leave-one-out baseline b_i = mean_{j != i} r_j (Ahmadian et al., 2024)."""
    k = rewards.shape[1]
    return reinforce(log_probs, (rewards - rewards.mean(1, keepdim=True)) * k / (k - 1))


def grpo(log_probs: Tensor, rewards: Tensor, lengths: Tensor) -> Tensor:
    """-mean A log p_tau(y) / |y|, with A = (r - mean_i r_i) / std_i r_i (Shao et al., 2024).

    Samples serve one update, so the probability ratio is 1 and its clipping never acts.
    """
    advantages = (rewards - rewards.mean(1, keepdim=True)) / (rewards.std(1, keepdim=True) + 1e-4)
    return -(advantages * log_probs / lengths).mean()


def cpo(log_probs: Tensor, rewards: Tensor, lengths: Tensor, beta: PositiveFloat) -> Tensor:
    """-log sigma(beta log(p_w / p_l)) - log p_w per token (Xu et al., 2024).

    w and l are a source's translations with the highest and the lowest reward.
    """
    best, worst = rewards.argmax(1, keepdim=True), rewards.argmin(1, keepdim=True)
    won, lost = log_probs.gather(1, best), log_probs.gather(1, worst)
    return -logsigmoid(beta * (won - lost)).mean() - won.sum() / lengths.gather(1, best).sum()


def best_of_k(log_probs: Tensor, rewards: Tensor) -> Tensor:
    """-mean_s log p_tau(y_s* | x_s), for each source's sample y_s* with the highest reward."""
    return -log_probs.gather(1, rewards.argmax(1, keepdim=True)).mean()


def dpo(log_probs: Tensor, reference: Tensor, q: Tensor, beta: PositiveFloat) -> Tensor:
    """Bradley-Terry on rhat = beta log(p / p_ref), for pairs [B, 2] (Rafailov et al., 2023)."""
    a, b = (beta * (log_probs - reference)).unbind(1)
    return bradley_terry_loss(a, b, q)


def likelihood(log_probs: Tensor, lengths: Tensor, rewards: Tensor) -> Tensor:
    """SFT: the cross-entropy per token of the given translations [B], whatever their rewards."""
    return -log_probs.sum() / lengths.sum()


def effective_sample_size(weights: Tensor) -> Tensor:
    """How many equally weighted items these normalised weights are worth."""
    return weights.square().sum().reciprocal()
