"""Synthetic damage for the estimator to train against: to rated texts, and to policy samples."""

from pathlib import Path
from random import Random

import pandas as pd
from pytorch_lightning import seed_everything

from hbfl.feedback.targets import distinct_texts
from hbfl.pipeline.job import Job
from hbfl.pipeline.policy_stage import PolicyStage
from hbfl.policies.sampling import sample_texts
from hbfl.rewards.damage import damage_cases
from hbfl.runs.files import read_lines
from hbfl.runs.provenance import digest_texts
from hbfl.runs.writing import write_lines

_TEMPERATURE = 0.5  # not the learner's, so that a sweep over that shares one estimator
_SOURCE_CHARACTERS = 300


class DamageStage:
    """The cases depend on neither seed nor filter, so all jobs share their features."""

    def __init__(self, job: Job, start: PolicyStage | None) -> None:
        self.job, self.config = job, job.settings.estimator.damage
        self.start = start if self.config.samples else None
        self.key: dict[str, object] = {}
        self.sources: list[str] = []
        if self.start:
            unrated = set(job.training_sources) - set(job.all_targets["source"])
            pool = sorted(text for text in unrated if 0 < len(text) <= _SOURCE_CHARACTERS)
            self.sources = Random(0).sample(pool, min(len(pool), self.config.samples))
            self.key = {"policy": self.start.key, "sources": digest_texts(self.sources)}

    def targets(self, test_sources: "pd.Series[str]") -> list[pd.DataFrame]:
        """Pairs whose side a is the better. Those of test sources go unused."""
        by_type = [rows for _, rows in self.job.all_targets.groupby("feedback")]
        groups = [(distinct_texts(rows), self.config.rated) for rows in by_type]
        if self.start and self.sources:
            folder = self.job.cache.fetch("samples", self.key, self._sample)
            texts = {"source": self.sources, "text": read_lines(folder / "samples.txt")}
            groups.append((pd.DataFrame(texts), self.config.samples))
        cases = [damage_cases(texts, count, seed=0, training=True) for texts, count in groups]
        splits = {True: "unused", False: "damage"}
        return [
            rows.assign(target=1.0, split=rows["source"].isin(test_sources).map(splits))
            for rows in cases
            if len(rows)
        ]

    def _sample(self, folder: Path) -> None:
        assert self.start
        policy = self.start.policy
        seed_everything(0, verbose=False)
        write_lines(folder / "samples.txt", sample_texts(policy, self.sources, _TEMPERATURE))
