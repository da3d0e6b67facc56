"""Choosing among a search's outputs by a reward."""

from collections.abc import Callable, Sequence

from torch import Tensor


def rerank(
    sources: Sequence[str], n_best: Sequence[Sequence[str]], reward: Callable[..., Tensor]
) -> list[str]:
    """Each source's output with the highest reward."""
    repeated = [source for source, texts in zip(sources, n_best, strict=True) for _ in texts]
    rewards = reward(repeated, [text for texts in n_best for text in texts])
    groups = rewards.split_with_sizes(list(map(len, n_best)))
    return [texts[int(group.argmax())] for texts, group in zip(n_best, groups, strict=True)]
