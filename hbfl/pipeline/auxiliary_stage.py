"""Auxiliary data for the estimator: the starting policy's hypotheses, handed over as text."""

import json
from pathlib import Path
from random import Random

import pandas as pd

from hbfl.data.corpus import Corpus
from hbfl.pipeline.job import Job
from hbfl.pipeline.policy_stage import PolicyStage
from hbfl.policies import translate
from hbfl.rewards.auxiliary import auxiliary_targets
from hbfl.runs.console import say
from hbfl.runs.errors import UserError
from hbfl.runs.files import read_text
from hbfl.runs.writing import PROGRESS, write_text


class AuxiliaryStage:
    """Uses the pre-training corpus, without any rated source: those may be held out."""

    def __init__(self, job: Job, start: PolicyStage) -> None:
        self.job, self.config = job, job.settings.estimator.auxiliary
        self.start = start
        corpus = job.pretraining_files("train").sample(max(100_000, 2 * self.config.sources))
        rated = set(job.all_targets["source"])
        rows = [row for row, text in enumerate(corpus.sources) if text and text not in rated]
        if not rows:
            raise UserError(
                "Auxiliary data needs sentences in data.pretrain.train that are unrated."
            )
        rows = Random(0).sample(rows, min(len(rows), self.config.sources))
        self.corpus = Corpus(
            [corpus.sources[r] for r in rows], [corpus.references[r] for r in rows]
        )
        self.ratio = job.settings.policy.max_length_ratio
        self.key = {
            "policy": self.start.key,
            "corpus": self.corpus.digest(),
            "search": [self.config.hypotheses, self.ratio],
        }

    def targets(self) -> list[pd.DataFrame]:
        folder = self.job.cache.fetch("hypotheses", self.key, self._search)
        hypotheses = json.loads(read_text(folder / "hypotheses.json"))
        language = self.job.settings.data.target_lang
        parts = [
            auxiliary_targets(self.corpus, hypotheses, ratings.feedback, language)
            for ratings in self.job.ratings
        ]
        say(f"Mixing in {sum(map(len, parts)):,} synthetic items, rated by sentence BLEU")
        return [rows.assign(split="auxiliary") for rows in parts]

    def _search(self, folder: Path) -> None:
        policy, n = self.start.policy, self.config.hypotheses
        found = translate(policy, self.corpus.sources, n, self.ratio, n, folder / PROGRESS)
        write_text(folder / "hypotheses.json", json.dumps(found.n_best))
