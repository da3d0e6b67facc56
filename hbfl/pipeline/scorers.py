"""The metrics that the settings ask for, ready to use or refused before any other work."""

from functools import partial
from pathlib import Path
from typing import get_args

from hbfl.metrics.beer import Beer, download_model
from hbfl.metrics.meteor import Meteor
from hbfl.metrics.reward import RewardScorer
from hbfl.metrics.sacre import MetricName, SacreScorer
from hbfl.metrics.scorer import Scorer
from hbfl.pipeline.components import as_reward, bind
from hbfl.pipeline.settings.base import MetricSettings
lazy from hbfl.rewards.base import collect


def make_scorers(
    settings: MetricSettings, language: str, root: Path | None = None
) -> dict[str, Scorer]:
    """BEER's model may lie in the folder of corpora `root`."""
    scorers: dict[str, Scorer] = {n: SacreScorer(n, language) for n in get_args(MetricName)}
    if "meteor" in settings.metrics:
        scorers["meteor"] = Meteor(language)
    if "beer" in settings.metrics:
        folder = settings.beer.model
        if not folder and root and (root / "beer").is_dir():
            folder = root / "beer"
        scorers["beer"] = Beer(folder or download_model(settings.cache_dir / "downloads" / "beer"))
    for target in (name for name in settings.metrics if "." in name):
        reward = as_reward(bind({"_target_": target}, "metrics"), "metrics")
        scorers[target.rpartition(".")[2]] = RewardScorer(partial(collect, reward), target)
    return scorers
