"""Choosing among a search's outputs by a reward."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

NBest = Sequence[Sequence[str]]


def n_best_rewards(sources: Sequence[str], n_best: NBest, reward: Callable[..., Tensor]) -> Tensor:
    """[..., sources, n] for a reward that gives [..., N]. A missing output has NaN."""
    repeated = [source for source, texts in zip(sources, n_best, strict=True) for _ in texts]
    rewards = reward(repeated, [text for texts in n_best for text in texts]).float()
    counts = torch.tensor(list(map(len, n_best)), dtype=torch.long)
    found = torch.arange(max(counts.tolist(), default=1)) < counts[:, None]
    table = rewards.new_full((*rewards.shape[:-1], *found.shape), torch.nan)
    table[..., found] = rewards
    return table


def choose(n_best: NBest, rewards: Tensor, rank_penalty: float) -> list[str]:
    """Each source's argmax_i r_i - rank_penalty * i, where the search's first has i = 0."""
    utility = rewards - rank_penalty * torch.arange(rewards.shape[1])
    best = utility.nan_to_num(-torch.inf).argmax(1).tolist()
    return [texts[rank] for texts, rank in zip(n_best, best, strict=True)]


def rerank(
    sources: Sequence[str], n_best: NBest, reward: Callable[..., Tensor], rank_penalty: float = 0.0
) -> list[str]:
    return choose(n_best, n_best_rewards(sources, n_best, reward), rank_penalty)
