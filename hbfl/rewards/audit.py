"""The audit of a fitted estimator, on held-out sources: is it right, and can it be fooled?"""

import numpy as np
import pandas as pd

from hbfl.feedback.targets import translations
from hbfl.io import UserError
from hbfl.rewards.base import Reward, collect
from hbfl.rewards.damage import KINDS
from hbfl.rewards.quality import Values, statistics


def audit_ratings(targets: pd.DataFrame, rewards: Values, ter: Values | None) -> dict[str, float]:
    """Each statistic with its interval, and what length alone gets, with its better sign."""
    if np.ptp(rewards) < 1e-7 and rewards.size > 1:
        raise UserError(
            "The estimator gives every held-out translation the same reward, so no policy can "
            "learn from it. Train it for longer, or on more ratings."
        )
    results = {}
    for name, statistic in statistics(targets, rewards, ter):
        key = f"estimator/{name}"
        results[key] = statistic.value()
        results[f"{key}_low"], results[f"{key}_high"] = statistic.interval()
    lengths = targets.filter(like="translation").map(len).to_numpy(float)
    longer = dict(statistics(targets, lengths, ter))["spearman_human"].value() > 0
    baseline = statistics(targets, lengths if longer else -lengths, ter)
    return results | {f"length_only/{name}": statistic.value() for name, statistic in baseline}


def audit_damage(reward: Reward, cases: pd.DataFrame) -> dict[str, float]:
    """How often each kind of damage lowers the reward, for rows of `damage_cases`."""
    if cases.empty:
        return {}
    texts = translations(cases)
    rewards = collect(reward, texts["source"].tolist(), texts["text"].tolist())
    intact, damaged = rewards.view(2, -1).numpy()
    shares = cases.assign(lowered=damaged < intact).groupby("kind")["lowered"].mean()
    return {kind: float(shares[kind]) for kind in KINDS if kind in shares}
