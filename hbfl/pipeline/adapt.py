"""Bandit learning: joining the policy, the reward and the learner that the settings name."""

from pathlib import Path
from random import Random

import pandas as pd

from hbfl.data.corpus import Corpus
from hbfl.io import UserError, digest_texts
from hbfl.learners import LEARNERS
from hbfl.learners.penalties import Penalties
from hbfl.pipeline.components import Bound, bind
from hbfl.pipeline.fine_tune import Task, fine_tune
from hbfl.pipeline.forecast import planned_steps, validations
from hbfl.pipeline.job import Job
from hbfl.pipeline.learner_inputs import ITEMS, named_reward
from hbfl.pipeline.stage import Ref, Stage
from hbfl.policies import Policy
from hbfl.rewards import Estimator
from hbfl.rewards.controls import shuffled
from hbfl.runs import Results, say, warn
from hbfl.training.fit import CheckpointSelection

_WATCHED = 200  # training sources that stand in for a missing validation set


def needs_estimator(job: Job) -> bool:
    learner = Bound(LEARNERS[job.settings.learner.learns_from], {})
    return learner.wants("reward") and not job.settings.reward.get("_target_")


def adapt(
    job: Job, start: Ref[Policy], estimator: Ref[Estimator] | None = None, last: bool = False
) -> Ref[Policy]:
    """The reward is the estimator, else the one that the settings name, else the items' ratings."""
    settings, config, guards = job.settings, job.settings.learner, job.settings.safeguards
    objective, items = bind(config.objective, "learner.objective"), ITEMS[config.learns_from](job)
    stage = Stage(job, "adapt", config, [estimator, start] if estimator else [start], last)
    named, seen_by_named = named_reward(job, items)
    valid = _validation_corpus(job, items)

    def task(_: Policy) -> Task:
        reward, seen = named or (lambda *_: items["target"].tolist()), seen_by_named
        if estimator:
            if guards.keep_best and not (valid.references or settings.ratings.permute):
                _refuse_chance(estimator.results().get("estimator/spearman_human"))
            reward, seen = estimator.view.score, estimator.view.seen
        penalties = Penalties(guards.length_control, guards.kl, guards.length, guards.degenerate)
        say(f"Adapting the policy with {objective.target.__name__}")
        return Task(
            Bound(LEARNERS[config.learns_from], {}).given(penalties=penalties, **dict(config)),
            objective,
            items,
            shuffled(reward) if settings.reward.get("shuffle") else reward,
            config.lr / (settings.imitation.slowdown if _imitated(start) else 1),
            settings.data.batch_size,
            config.max_tokens,
            CheckpointSelection(guards.keep_best, guards.patience, guards.averaging),
            seen,
        )

    def show(_: Path, results: Results) -> None:
        steps, best = results.values()
        if best:
            say(f"Keeping the policy from step {best} of {steps}.")
        else:
            kept = "imitating" if _imitated(start) else "starting"
            say(f"No step beat the {kept} policy on validation, so that is the one kept.")

    def seconds() -> float:
        sources, size, forecast = items["source"].tolist(), settings.data.batch_size, job.forecast
        steps = planned_steps(stage.options, len(items) / size)
        samples = config.k * (config.learns_from in ("samples", "n_best"))
        return (
            forecast.training(sources, steps, size, max(3, 1 + samples))
            + forecast.estimating(sources, steps * size * samples * bool(estimator))
            + forecast.translating(
                valid.sources, len(valid.sources) * validations(stage.options, steps)
            )
        )

    recipe = settings.model_dump(include={"reward", "safeguards"})
    recipe |= {"slowdown": settings.imitation.slowdown, "batch_size": settings.data.batch_size}
    recipe["items"] = digest_texts(map(str, items.to_numpy().flat))
    return fine_tune(stage, start, valid, task, recipe, show, seconds)


def _imitated(policy: Ref[Policy]) -> bool:
    return bool(policy.results().get("imitation/best_step"))


def _validation_corpus(job: Job, items: pd.DataFrame) -> Corpus:
    if job.inputs.has_corpus("adapt.valid"):
        corpus = job.corpus("valid", need_references=False)
    else:
        sources = sorted(set(items["source"]) - {""})
        corpus = Corpus(Random(0).sample(sources, min(len(sources), _WATCHED)), [])
    if not corpus.references:
        warn("No validation references: training stops once outputs stray from the start's.")
    return corpus


def _refuse_chance(rho: object) -> None:
    if isinstance(rho, float) and rho <= 0:
        raise UserError(
            f"The estimator does no better than chance (Spearman's rho {rho:.2f}), and without "
            "references for data.adapt.valid nothing would stop it from harming the model. "
            "Collect more ratings, or give such references."
        )
