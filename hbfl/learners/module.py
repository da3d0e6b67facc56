"""What all learners share. References appear in validation and nowhere else."""

import copy
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import pandas as pd
from torch import Tensor

from hbfl.data.adaptation import BanditLog, Dataset
from hbfl.learners.validation import Validation
from hbfl.policies import Policy, translate
from hbfl.rewards.base import Reward, collect
from hbfl.training.optimization import Optimization, OptimizedModule
from hbfl.training.ranks import RankShard


def _search(policy: Policy, sources: list[str], at_start: bool) -> list[str]:
    return translate(policy, sources).texts


class LearnerSetup(NamedTuple):
    objective: Callable[..., Tensor]  # ignores keywords that it has no use for
    optimization: Optimization
    validation: Validation
    search: Callable[[Policy, list[str], bool], list[str]] = _search  # for validation
    max_length_ratio: float | None = None
    prefix: str = ""  # of the logged names


class BanditLearnerModule(OptimizedModule):
    """Validates by search. Subclasses say where translations and rewards come from."""

    learns_from: ClassVar[str]  # the kind of items that it takes
    takes_reward: ClassVar[bool] = True  # whether a reward may stand in for the items' ratings
    maximize = True
    reward: Reward | None = None

    def __init__(self, policy: Policy, setup: LearnerSetup) -> None:
        super().__init__(setup.optimization)
        self.policy, self.objective, self.validation = policy, setup.objective, setup.validation
        self.search, self.max_length_ratio = setup.search, setup.max_length_ratio
        self.prefix, self.monitor = setup.prefix, setup.prefix + setup.validation.monitor
        policy.disable_dropout()

    @staticmethod
    def dataset(items: pd.DataFrame, reward: Reward) -> Dataset:
        """What `training_step` gets batches of."""
        texts = items["source"].tolist(), items["translation"].tolist()
        return BanditLog(*texts, collect(reward, *texts))

    def validation_step(self, sources: list[str]) -> dict[str, float]:
        shard = RankShard(len(sources))
        own = self.search(self.policy, sources[shard.rows], not self.global_step)
        texts = shard.gather_texts(own)
        scores = self.validation.scores(texts, self.reward, self.global_step)
        self.log_dict({f"{self.prefix}valid/{k}": v for k, v in scores.items()}, batch_size=1)
        return scores

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        given = self.validation.has_references
        checkpoint["pseudo_references"] = [] if given else self.validation.references

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        if not self.validation.has_references:
            self.validation.set_references(checkpoint["pseudo_references"])

    def _log_training(self, **values: Tensor) -> None:
        for name, value in values.items():
            shown = name == "reward"
            self.log(f"{self.prefix}train/{name}", value.detach(), prog_bar=shown, batch_size=1)


def reference_policy(policy: Policy) -> Policy:
    """A frozen copy of the policy, which shares the weights that training leaves alone."""
    shared = {id(weight): weight for weight in policy.parameters() if not weight.requires_grad}
    return copy.deepcopy(policy, shared).requires_grad_(False)
