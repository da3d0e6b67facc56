"""The items that each kind of learner takes, and a reward that the settings name."""

from collections.abc import Callable
from functools import partial

import pandas as pd

from hbfl.data.corpus import Corpus
from hbfl.data.seen import UNKNOWN, SeenSources
from hbfl.io import UserError
from hbfl.learners import LEARNERS
from hbfl.pipeline.components import as_reward, bind
from hbfl.pipeline.job import Job
from hbfl.rewards.base import Reward


def _sources(job: Job) -> pd.DataFrame:
    if job.settings.learner.k < (least := job.settings.learner.min_k):
        raise UserError(
            f"This learner compares a source's samples, so learner.k must be at least {least}. "
            "learner=reinforce works with one."
        )
    return pd.DataFrame({"source": job.training_sources})


def _references(job: Job) -> pd.DataFrame:
    corpus = job.corpus("train")
    return pd.DataFrame({"source": corpus.sources, "translation": corpus.references, "target": 1.0})


def _rated(feedback: str, job: Job) -> pd.DataFrame:
    if feedback == "cardinal" and job.settings.data.batch_size < 2:
        raise UserError("OPL compares translations in a batch: data.batch_size must be 2+.")
    if (rows := job.targets[job.targets["feedback"] == feedback]).empty:
        raise UserError(f"This learner needs {feedback} ratings. Try +experiment=recommended.")
    return rows


# By `learner.learns_from`.
ITEMS: dict[str, Callable[[Job], pd.DataFrame]] = {
    "samples": _sources,
    "n_best": _sources,
    "references": _references,
    "ratings": partial(_rated, "cardinal"),
    "preferences": partial(_rated, "pairwise"),
}


def named_reward(job: Job, items: pd.DataFrame) -> tuple[Reward | None, SeenSources]:
    """The control, ceiling or user's reward that `reward._target_` names, and what it has seen."""
    node = {name: value for name, value in job.settings.reward.items() if name != "shuffle"}
    if (target := node.get("_target_")) is None:
        if unknown := node.keys() - {"_target_"}:
            raise UserError(f"Unknown setting reward.{min(unknown)}.")
        return None, SeenSources()
    build, learns_from = bind(node, "reward"), job.settings.learner.learns_from
    if not LEARNERS[learns_from].takes_reward:
        raise UserError(f"This learner learns from {learns_from}, not a reward.")
    if not (seen := SeenSources() if target.startswith("hbfl.") else UNKNOWN).complete:
        job.leaks.inherit("reward", seen)
    offered: dict[str, object] = {"target_lang": job.settings.data.target_lang}
    if build.wants("corpus"):
        offered["corpus"] = _corpus_of(items) if "translation" in items else job.corpus("train")
    return as_reward(build, "reward", **offered), seen


def _corpus_of(rated: pd.DataFrame) -> Corpus:
    if "reference" not in rated:
        raise UserError("This reward needs references, and the ratings have no such column.")
    return Corpus(rated["source"].tolist(), rated["reference"].tolist())
