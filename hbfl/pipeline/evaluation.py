"""Translating the test set, and scoring it before and after adaptation."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd

from hbfl.data.languages import as_written
from hbfl.io import PROGRESS, digest_texts, read_lines, write_lines
from hbfl.metrics.comparison import compare
from hbfl.metrics.sacre import check_ter_limit
from hbfl.pipeline.job import Job
from hbfl.pipeline.scorers import make_scorers
from hbfl.pipeline.stage import Ref
from hbfl.policies import Policy, translate
from hbfl.runs import say, warn


class Evaluation:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.test, data = job.inputs.corpus("adapt.test", need_references=False), job.settings.data
        language = as_written(data.target_lang, self.test.references)
        check_ter_limit(self.test.references, language, "The references of data.adapt.test")
        self.scorers = make_scorers(job.settings, language, data.root)
        self.decoding = job.settings.policy.decoding
        self._n_best: dict[str, list[list[str]]] = {}  # by the policy's key

    def planned(self, start: Ref[Policy], adapted: bool = False) -> Callable[[], None]:
        """Add the test to the job's plan. Returns what to call when it starts."""
        job, sources = self.job, self.test.sources
        searches = adapted + (not job.cache.holds("baseline", self._key(start)))
        seconds = partial(job.forecast.translating, sources, searches * len(sources))
        return job.plan.add("test", seconds, cached=not searches)

    def translate(self, policy: Ref[Policy], folder: Path) -> list[str]:
        model = policy.view
        say(f"Translating {len(self.test.sources):,} test sentences")
        n_best = model.free_n_best(self.decoding["beam_size"])
        result = translate(
            model, self.test.sources, n_best=n_best, progress=folder / PROGRESS, **self.decoding
        )
        result.report_cuts()
        if n_best > 1:
            self._n_best[policy.key] = result.n_best
        return result.texts

    def n_best(self, policy: Ref[Policy], width: int) -> list[list[str]]:
        if found := self._n_best.get(policy.key):
            return found
        return translate(policy.view, self.test.sources, n_best=width, **self.decoding).n_best

    def cached_output(self, policy: Ref[Policy]) -> list[str]:
        """For a starting policy, whose translations all jobs of a sweep share."""

        def compute(folder: Path) -> None:
            write_lines(folder / "test.hyp", self.translate(policy, folder))

        return read_lines(self.job.cache.fetch("baseline", self._key(policy), compute) / "test.hyp")

    def _key(self, policy: Ref[Policy]) -> dict[str, object]:
        return {"policy": policy.key, "sources": digest_texts(self.test.sources), **self.decoding}

    def record(self, test: list[str], baseline: list[str] | None = None) -> None:
        run, references = self.job.run, self.test.references
        write_lines(run.folder / "test.hyp", test)
        if baseline:
            write_lines(run.folder / "baseline.hyp", baseline)
        table = {"source": self.test.sources, "reference": references, "before": baseline}
        columns = {name: lines for name, lines in table.items() if lines}
        run.tracker.table("translations", pd.DataFrame(columns).assign(after=test))
        if references:
            run.results.update(compare(self.scorers, references, test, baseline, self.test.sources))
        else:
            warn("data.adapt.test has no references, so its translations have no scores.")
