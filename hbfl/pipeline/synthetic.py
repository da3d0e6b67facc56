"""Synthetic training data for the estimator: negatives, and the paper's auxiliary data."""

import json
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import NamedTuple

import pandas as pd
from pytorch_lightning import seed_everything

from hbfl.data.corpus import Corpus
from hbfl.feedback.targets import distinct_texts
from hbfl.io import PROGRESS, UserError, digest_texts, read_text, write_text
from hbfl.pipeline.job import Job
from hbfl.pipeline.stage import Ref
from hbfl.policies import Policy, translate
from hbfl.policies.sampling import sample_texts
from hbfl.rewards.auxiliary import auxiliary_targets
from hbfl.rewards.damage import damage_cases
from hbfl.runs import say

_SOURCE_CHARACTERS = 300


class Synthetic(NamedTuple):
    """Tables of training targets, each with its `split`, made when asked for."""

    key: object = None
    tables: Callable[[], list[pd.DataFrame]] = list


def negatives(job: Job, policy: Ref[Policy] | None) -> Synthetic:
    """Rated texts and the policy's samples (side a), each beside a damaged copy.

    They depend on neither seed nor filter, so all jobs share their features.
    """
    config, sources = job.settings.estimator.damage, []
    if policy and config.samples:
        unrated = set(job.training_sources) - set(job.all_targets["source"])
        pool = sorted(text for text in unrated if 0 < len(text) <= _SOURCE_CHARACTERS)
        sources = Random(0).sample(pool, min(len(pool), config.samples))
    tau = config.temperature
    key = {"policy": policy and policy.key, "sources": digest_texts(sources), "temperature": tau}

    def sample(folder: Path) -> None:
        assert policy
        model = policy.view
        seed_everything(0, verbose=False)
        write_text(folder / "texts.json", json.dumps(sample_texts(model, sources, tau)))

    def tables() -> list[pd.DataFrame]:
        by_type = job.all_targets.groupby("feedback")
        groups = [(distinct_texts(rows), config.rated) for _, rows in by_type]
        if sources:
            samples = json.loads(read_text(job.cache.fetch("samples", key, sample) / "texts.json"))
            groups.append((pd.DataFrame({"source": sources, "text": samples}), config.samples))
        cases = [damage_cases(texts, count, seed=0, training=True) for texts, count in groups]
        return [rows.assign(target=1.0, split="damage") for rows in cases if len(rows)]

    return Synthetic(sources and key, tables)


def auxiliary_data(job: Job, policy: Ref[Policy]) -> Synthetic:
    """Beam hypotheses on the pre-training corpus, without rated sources: those may be held out."""
    config, ratio = job.settings.estimator.auxiliary, job.settings.policy.max_length_ratio
    pool = job.pretraining_files("train").sample(max(100_000, 2 * config.sources))
    rated, n = set(job.all_targets["source"]), config.hypotheses
    rows = [row for row, text in enumerate(pool.sources) if text and text not in rated]
    if not rows:
        raise UserError("Auxiliary data needs sentences in data.pretrain.train that are unrated.")
    rows = Random(0).sample(rows, min(len(rows), config.sources))
    corpus = Corpus([pool.sources[r] for r in rows], [pool.references[r] for r in rows])
    key = {"policy": policy.key, "corpus": corpus.digest(), "search": [n, ratio]}

    def search(folder: Path) -> None:
        found = translate(policy.view, corpus.sources, n, ratio, n, folder / PROGRESS)
        write_text(folder / "texts.json", json.dumps(found.n_best))

    def tables() -> list[pd.DataFrame]:
        found = json.loads(read_text(job.cache.fetch("hypotheses", key, search) / "texts.json"))
        language = job.settings.data.target_lang
        parts = [auxiliary_targets(corpus, found, r.feedback, language) for r in job.ratings]
        say(f"Mixing in {sum(map(len, parts)):,} synthetic items, rated by sentence BLEU")
        return [rows.assign(split="auxiliary") for rows in parts]

    return Synthetic(key, tables)
