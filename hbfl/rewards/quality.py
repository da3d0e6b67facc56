"""How well estimated rewards follow held-out judgements: the paper's Table 3."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import stats

from hbfl.metrics.corpus import make_scorer


def spearman(x: ArrayLike, y: ArrayLike) -> float:
    """NaN where either side is constant."""
    a, b = np.asarray(x, float), np.asarray(y, float)
    if len(a) < 2 or np.ptp(a) == 0 or np.ptp(b) == 0:
        return math.nan
    return float(stats.spearmanr(a, b).statistic)


def pair_accuracy(margin: ArrayLike, wins: ArrayLike, losses: ArrayLike) -> float:
    """The share of decided judgements for the side with more reward; equal rewards get half."""
    first = (np.sign(np.asarray(margin, float)) + 1) / 2
    won, lost = np.asarray(wins, float), np.asarray(losses, float)
    decided = won.sum() + lost.sum()
    return float((first @ won + (1 - first) @ lost) / decided) if decided else math.nan


def held_out_quality(
    targets: pd.DataFrame, sides: Sequence[str], rewards: NDArray[np.float32], language: str
) -> dict[str, float]:
    """Figures for rewards [rows, sides] on rows of `training_targets`.

    For pairs, the human correlation is that of the reward margin with the share Q. For ratings,
    pair accuracy is over differently rated translations of one source.
    """
    if len(sides) == 2:
        margin = rewards[:, 0] - rewards[:, 1]
        human = spearman(margin, targets["target"])
        accuracy = pair_accuracy(margin, targets["wins"], targets["losses"])
    else:
        human = spearman(rewards[:, 0], targets["target"])
        rated = targets[["source", "target"]].assign(reward=rewards[:, 0])
        pairs = rated.merge(rated, on="source").query("target_x > target_y")
        ones = np.ones(len(pairs))
        accuracy = pair_accuracy(pairs["reward_x"] - pairs["reward_y"], ones, 1 - ones)
    quality = {"estimator/spearman_human": human, "estimator/pair_accuracy": accuracy}
    if "reference" in targets:
        texts = targets.melt(["source", "reference"], list(sides), value_name="text")
        texts = texts.assign(reward=rewards.T.flatten()).drop_duplicates(["source", "text"])
        texts = texts[texts["reference"] != ""]
        ter = make_scorer("ter", language)
        lines = zip(texts["text"], texts["reference"], strict=True)
        errors = [ter.sentence_score(text, [reference]).score for text, reference in lines]
        quality["estimator/spearman_ter"] = spearman(texts["reward"], errors)
    return quality
