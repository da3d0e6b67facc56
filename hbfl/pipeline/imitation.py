"""A warm start for the learner: SFT on the translations that raters liked best."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hbfl.data.corpus import Corpus
from hbfl.data.seen import hash_sources
from hbfl.feedback.targets import best_translations
from hbfl.io import digest_texts
from hbfl.learners.objectives import likelihood
from hbfl.learners.off_policy import SupervisedLearner
from hbfl.pipeline.components import Bound
from hbfl.pipeline.fine_tune import Task, fine_tune
from hbfl.pipeline.forecast import planned_steps, validations
from hbfl.pipeline.job import Job
from hbfl.pipeline.stage import Ref, Stage
from hbfl.policies import Policy, translate
from hbfl.rewards import Estimator
from hbfl.rewards.controls import constant
from hbfl.runs import Results, say
from hbfl.training.fit import CheckpointSelection

_HELD_OUT, _MOST, _LEAST = 0.15, 200, 10  # the rated sources that stand in for a validation set


def imitate(job: Job, start: Ref[Policy], estimator: Ref[Estimator] | None = None) -> Ref[Policy]:
    """Without validation references, held-out best-rated translations take their place.

    They may be worse than the policy's own, so the `estimator` must then prefer them.
    """
    settings, config = job.settings, job.settings.imitation
    if reason := _obstacle(job):
        return _left_out(start, reason)
    precision = settings.trainer.model_dump(include={"precision"}, exclude_none=True)
    trainer = config.trainer.model_copy(update=precision)
    targets, judge = job.targets, None
    if settings.reward.get("shuffle"):
        permute = np.random.default_rng(settings.seed).permutation
        targets = targets.assign(target=targets.groupby("feedback")["target"].transform(permute))
    elif not settings.ratings.permute and len(job.approved):  # no control could undo these
        targets = pd.concat([targets, job.approved], ignore_index=True)
    valid = job.referenced_valid
    if not valid.references:
        valid, judge = _held_out(best_translations(targets), settings.seed), estimator
        if not judge or len(valid.sources) < _LEAST or job.format == 1:
            return _left_out(start, "without validation references, nothing shows if it helps")
    inputs: list[Ref[Any]] = [judge, start] if judge else [start]
    stage = Stage(job, "imitation", config.model_copy(update={"trainer": trainer}), inputs)
    # A translation learned by heart would pass for a better model.
    judged = np.isin(hash_sources(targets["source"]), hash_sources(valid.sources))
    best = best_translations(targets[~judged])

    def task(policy: Policy) -> Task | None:
        ratio = settings.policy.max_length_ratio or policy.max_length_ratio
        items = _within_limits(best, policy, config.max_tokens, ratio)
        if len(items) < 2:
            say("Too few well-rated translations to imitate.")
            return None
        if judge and not _beat_policy(best, policy, judge.view, settings.policy.decoding):
            say("The estimator prefers the model's own translations to the best-rated ones.")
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

    def seconds() -> float:
        steps = planned_steps(stage.options, len(best) / config.batch_size)
        searches = len(valid.sources) * validations(stage.options, steps)
        training = job.forecast.training(best["source"].tolist(), steps, config.batch_size)
        return training + job.forecast.translating(valid.sources, searches)

    # The slowdown is the next stage's.
    recipe = {"items": digest_texts([best.to_csv(index=False)]), "slowdown": None}
    return fine_tune(stage, start, valid, task, recipe, _show, seconds)


def _left_out(start: Ref[Policy], reason: str) -> Ref[Policy]:
    say(f"Imitation is left out: {reason}.")
    return start


def _held_out(best: pd.DataFrame, seed: int) -> Corpus:
    rows = best.sample(min(_MOST, round(_HELD_OUT * len(best))), random_state=seed)
    return Corpus(rows["source"].tolist(), rows["translation"].tolist())


def _beat_policy(
    best: pd.DataFrame, policy: Policy, judge: Estimator, decoding: dict[str, Any]
) -> bool:
    """On sources that the judge was not fitted to, as far as there are any."""
    seen = np.isin(hash_sources(best["source"]), judge.seen.hashes)
    rows = best if (~seen).sum() < _LEAST else best[~seen]
    sources, rated = rows.sample(min(len(rows), _MOST), random_state=0).to_numpy().T.tolist()
    own = translate(policy, sources, **decoding).texts
    theirs, ours = judge.score(sources * 2, rated + own).view(2, -1)
    return bool(theirs.mean() > ours.mean())


def _obstacle(job: Job) -> str | None:
    settings = job.settings
    own_ratings = settings.data.name != "custom" and not settings.estimator.checkpoint
    if not (settings.ratings.files or own_ratings):
        return "no ratings are given"
    if settings.reward.get("_target_") == f"{constant.__module__}.{constant.__name__}":
        return "a constant reward prefers no translation"
    return None


def _within_limits(items: pd.DataFrame, policy: Policy, limit: int, ratio: float) -> pd.DataFrame:
    """Without long sources, and without translations longer than the policy may give."""
    if items.empty:
        return items
    sources = np.array(list(map(len, policy.source_ids(items["source"].tolist())))) - policy.frame
    targets = np.array(list(map(len, policy.target_ids(items["translation"].tolist()))))
    return items.iloc[np.flatnonzero((sources <= limit) & (targets <= ratio * sources + 10))]


def _show(_: Path, results: Results) -> None:
    if step := results["imitation/best_step"]:
        say(f"The learner starts from step {step} of imitation.")
    elif results["imitation/steps"]:
        say("Imitation did not help on validation, so the learner starts without it.")
