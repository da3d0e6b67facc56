"""A warm start for the learner: SFT on the translations that raters liked best."""

from pathlib import Path

import numpy as np
import pandas as pd

from hbfl.data.seen import hash_sources
from hbfl.feedback.targets import best_translations
from hbfl.io import digest_texts
from hbfl.learners.objectives import likelihood
from hbfl.learners.off_policy import SupervisedLearner
from hbfl.pipeline.components import Bound
from hbfl.pipeline.fine_tune import Task, fine_tune
from hbfl.pipeline.job import Job
from hbfl.pipeline.stage import Ref, Stage
from hbfl.policies import Policy
from hbfl.rewards.controls import constant
from hbfl.runs import Results, say
from hbfl.training.fit import CheckpointSelection


def imitate(job: Job, start: Ref[Policy]) -> Ref[Policy]:
    settings, config = job.settings, job.settings.imitation
    if reason := _obstacle(job):
        say(f"Imitation is left out: {reason}.")
        return start
    precision = settings.trainer.model_dump(include={"precision"}, exclude_none=True)
    trainer = config.trainer.model_copy(update=precision)
    stage = Stage(job, "imitation", config.model_copy(update={"trainer": trainer}), [start])
    targets, valid = job.targets, job.corpus("valid")
    if settings.reward.get("shuffle"):
        permute = np.random.default_rng(settings.seed).permutation
        targets = targets.assign(target=targets.groupby("feedback")["target"].transform(permute))
    # A translation learned by heart would pass for a better model.
    judged = np.isin(hash_sources(targets["source"]), hash_sources(valid.sources))
    best = best_translations(targets[~judged]).set_axis(["source", "translation"], axis=1)

    def task(policy: Policy) -> Task | None:
        ratio = settings.policy.max_length_ratio or policy.max_length_ratio
        items = _within_limits(best, policy, config.max_tokens, ratio)
        if len(items) < 2:
            say("Too few well-rated translations to imitate.")
            return None
        say(f"Imitating the best-rated translations of {len(items):,} sources")
        return Task(
            Bound(SupervisedLearner, {}),
            Bound(likelihood, {}),
            items,
            constant,
            selection=CheckpointSelection(averaging=config.averaging),
            **config.model_dump(include={"lr", "batch_size", "max_tokens"}),
        )

    # The slowdown is the next stage's.
    recipe = {"items": digest_texts([best.to_csv(index=False)]), "slowdown": None}
    return fine_tune(stage, start, valid, task, recipe, _show)


def _obstacle(job: Job) -> str | None:
    settings = job.settings
    own_ratings = settings.data.name != "custom" and not settings.estimator.checkpoint
    if not (settings.ratings.files or own_ratings):
        return "no ratings are given"
    if settings.reward.get("_target_") == f"{constant.__module__}.{constant.__name__}":
        return "a constant reward prefers no translation"
    if not (job.inputs.has_corpus("adapt.valid") and job.corpus("valid", False).references):
        return "only validation references show if it helps"
    return None


def _within_limits(items: pd.DataFrame, policy: Policy, limit: int, ratio: float) -> pd.DataFrame:
    """Without long sources, and without translations longer than the policy may give."""
    if items.empty:
        return items
    sources = np.array(list(map(len, policy.source_ids(items["source"].tolist()))))
    targets = np.array(list(map(len, policy.target_ids(items["translation"].tolist()))))
    return items.iloc[np.flatnonzero((sources <= limit) & (targets <= ratio * sources + 10))]


def _show(_: Path, results: Results) -> None:
    if step := results["imitation/best_step"]:
        say(f"The learner starts from step {step} of imitation.")
    elif results["imitation/steps"]:
        say("Imitation did not help on validation, so the learner starts without it.")
