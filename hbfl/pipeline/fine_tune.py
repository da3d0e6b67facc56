"""Training a policy with a learner: the one stage behind imitation, SFT, OPL, DPO and RL."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hbfl.data.adaptation import AdaptationDataModule
from hbfl.data.corpus import Corpus
from hbfl.data.seen import SeenSources
from hbfl.learners.module import BanditLearnerModule, LearnerSetup
from hbfl.learners.validation import Validation
from hbfl.pipeline.components import Bound
from hbfl.pipeline.stage import Ref, Stage
from hbfl.policies import Policy
from hbfl.rewards.base import Reward
from hbfl.runs import Results
from hbfl.training.fit import CheckpointSelection, FitResult


class Task(NamedTuple):
    """What a policy is to learn, and how."""

    learner: Bound  # a `BanditLearnerModule`, with what it takes besides the policy and the reward
    objective: Bound
    items: pd.DataFrame  # each `source`, with whatever else the learner takes
    reward: Reward
    lr: float
    batch_size: int
    max_tokens: int
    selection: CheckpointSelection
    seen: SeenSources = SeenSources()  # by the reward


def fine_tune(
    stage: Stage,
    start: Ref[Policy],
    valid: Corpus,
    task_for: Callable[[Policy], Task | None],
    recipe: Mapping[str, object],
    show: Callable[[Path, Results], None],
    seconds: Callable[[], float],
) -> Ref[Policy]:
    """The weights that validate best. `recipe` has all that decides the task."""
    settings = stage.job.settings
    limits = settings.safeguards.model_dump(include={"min_chrf", "max_length_change"})

    def prepare(policy: Policy, task: Task) -> tuple[BanditLearnerModule, AdaptationDataModule]:
        setup = LearnerSetup(
            task.objective,
            stage.optimization(task.lr),
            Validation(valid, *stage.job.inputs.languages, **limits),
            prefix="" if stage.last else f"{stage.name}/",
            max_length_ratio=settings.policy.max_length_ratio,
            search=stage.job.searches.best,
        )
        module: BanditLearnerModule = task.learner(policy, setup, reward=task.reward)
        sizes = task.batch_size, task.max_tokens + policy.frame, settings.seed
        dataset = module.dataset(task.items, task.reward)
        return module, AdaptationDataModule(dataset, valid.sources, policy.source_ids, *sizes)

    def train(folder: Path) -> tuple[Policy, Results]:
        policy, result = start.load(), FitResult(0, 0)
        if task := task_for(policy):
            policy.seen |= task.seen | SeenSources.of([*task.items["source"], *valid.sources])
            result = stage.fit(policy, lambda: prepare(policy, task), task.selection, folder)
        elif stage.job.lora:
            stage.seed()
            policy.use_lora(stage.job.lora)  # so that the cache need not hold the model
        return policy, result._asdict()

    shared = {"valid": valid.digest(), "languages": stage.job.inputs.languages}
    recipe = {**recipe, **shared, **settings.policy.decoding, "lora": stage.job.lora}
    return stage.output(Policy, recipe, train, show, seconds, cached=not stage.last, base=start)
