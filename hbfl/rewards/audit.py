"""The audit of a fitted estimator, on held-out sources: is it right, and can it be fooled?"""

import numpy as np
import pandas as pd

from hbfl.rewards.base import Estimator
from hbfl.rewards.damage import damage
from hbfl.rewards.quality import Values, figures, translations
from hbfl.runs.errors import UserError

_DAMAGED_SOURCES = 200


def audit_ratings(targets: pd.DataFrame, rewards: Values, ter: Values | None) -> dict[str, float]:
    """Each figure with its interval, and what preferring the shorter translation would get."""
    if np.ptp(rewards) < 1e-7 and rewards.size > 1:
        raise UserError(
            "The estimator gives every held-out translation the same reward, so no policy can "
            "learn from it. Train it for longer, or on more ratings."
        )
    results = {}
    for name, figure in figures(targets, rewards, ter):
        key = f"estimator/{name}"
        results[key] = figure.value()
        results[f"{key}_low"], results[f"{key}_high"] = figure.interval()
    brevity = -targets.filter(like="translation").map(len).to_numpy(float)
    return results | {f"length_only/{n}": f.value() for n, f in figures(targets, brevity, ter)}


def audit_damage(estimator: Estimator, targets: pd.DataFrame, seed: int) -> dict[str, float]:
    """How often each kind of synthetic damage lowers the reward of a rated translation."""
    texts = translations(targets).sample(frac=1, random_state=seed).drop_duplicates("source")
    sources, intact = (texts[name].tolist()[:_DAMAGED_SOURCES] for name in ("source", "text"))
    cases = pd.DataFrame(damage(sources, intact, seed), columns=["row", "kind", "text"])
    rewards = estimator.score(
        sources + [sources[row] for row in cases["row"]], intact + cases["text"].tolist()
    ).numpy()
    cases["lowered"] = rewards[len(sources) :] < rewards[cases["row"].to_numpy(int)]
    shares = cases.groupby("kind", sort=False)["lowered"].mean()
    return {f"damage/{kind}": share for kind, share in shares.items()}
