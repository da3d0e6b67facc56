"""Translating the test set, and scoring it before and after adaptation."""

from pathlib import Path
from typing import get_args

import pandas as pd

from hbfl.metrics.corpus import CorpusMetric, MetricName, length_ratio
from hbfl.metrics.significance import paired_p_value
from hbfl.pipeline.job import Job
from hbfl.pipeline.policy_stage import PolicyStage
from hbfl.policies import Policy, translate
from hbfl.runs.cache import digest_texts
from hbfl.runs.console import say
from hbfl.runs.files import read_lines, write_lines


class Evaluation:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.test = job.inputs.corpus("adapt.test")
        self.decoding = job.settings.policy.model_dump(include={"beam_size", "max_length_ratio"})

    def translate(self, policy: Policy) -> list[str]:
        say(f"Translating {len(self.test.sources):,} test sentences")
        result = translate(policy.to(self.job.device).eval(), self.test.sources, **self.decoding)
        result.report_cuts()
        return result.texts

    def starting_output(self, stage: PolicyStage) -> list[str]:
        """The starting policy's translations, which all jobs of a sweep share."""
        policy = stage.policy

        def compute(folder: Path) -> None:
            write_lines(folder / "test.hyp", self.translate(policy))

        key = {"policy": stage.key, "sources": digest_texts(self.test.sources), **self.decoding}
        return read_lines(self.job.cache.fetch("baseline", key, compute) / "test.hyp")

    def record(self, **outputs: list[str]) -> None:
        """Score and store the `test` output, and the `baseline` one if given."""
        run, language = self.job.run, self.job.settings.data.target_lang
        for name in get_args(MetricName):
            metrics = {part: CorpusMetric(name, language) for part in outputs}
            for part, metric in metrics.items():
                metric.update(outputs[part], self.test.references)
                run.results[f"{part}/{name}"] = float(metric.compute())
                if name == "bleu":
                    run.results[f"{part}/length_ratio"] = length_ratio(metric)
            run.results[f"signature/{name}"] = metrics["test"].signature
            if self.job.settings.stage == "adapt":
                run.results[f"p_value/{name}"] = paired_p_value(
                    metrics["baseline"], metrics["test"]
                )
        for part, texts in outputs.items():
            write_lines(run.folder / f"{part}.hyp", texts)
        names = {"baseline": "before", "test": "after"}
        table = {"source": self.test.sources, "reference": self.test.references}
        table |= {names[part]: texts for part, texts in outputs.items()}
        run.tracker.table("translations", pd.DataFrame(table))
