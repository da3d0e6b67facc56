"""A reward that the settings name: a control, a ceiling or the user's own."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path

from hbfl.data.corpus import Corpus
from hbfl.data.leaks import UNKNOWN
from hbfl.pipeline.components import bind
from hbfl.pipeline.job import Job
from hbfl.rewards.base import Reward
from hbfl.runs import provenance
from hbfl.runs.errors import UserError


def named_reward(job: Job, references: Callable[[], Corpus]) -> Reward | None:
    """The reward that `reward._target_` names. Only one that asks for a corpus gets one."""
    node = {name: value for name, value in job.settings.reward.items() if name != "shuffle"}
    if node.get("_target_") is None:
        if unknown := node.keys() - {"_target_"}:
            raise UserError(f"Unknown setting reward.{min(unknown)}.")
        return None
    build = bind(node, "reward")
    if file := getattr(inspect.getmodule(build.target), "__file__", None):
        provenance.note(Path(file))
    if not node["_target_"].startswith("hbfl."):
        job.leaks.inherit("reward", UNKNOWN)
    offered: dict[str, object] = {"target_lang": job.settings.data.target_lang}
    if build.wants("corpus"):
        offered["corpus"] = references()
    is_class = inspect.isclass(build.target)
    build.check("reward", *([] if is_class else ["sources", "translations"]), **offered)
    reward: Reward = build(**offered) if is_class else partial(build, **offered)
    return reward
