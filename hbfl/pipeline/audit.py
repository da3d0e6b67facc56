"""Auditing a fitted estimator, and showing the audit in each run that uses it."""

from pathlib import Path

import numpy as np
import pandas as pd

from hbfl.data.languages import as_written
from hbfl.feedback.targets import distinct_texts, translations
from hbfl.io import digest_texts, write_bytes
from hbfl.io.tables import write_table
from hbfl.metrics.sacre import sentence_ter
from hbfl.pipeline.job import Job
from hbfl.reporting.plots import calibration_figure
from hbfl.reporting.verdict import estimator_verdict
from hbfl.rewards import Reward
from hbfl.rewards.audit import audit_damage, audit_ratings
from hbfl.rewards.damage import damage_cases
from hbfl.rewards.quality import Values, judged
from hbfl.runs import Results, say

_FEW = 20  # held-out corrections that are too few to stand beside the ratings


class EstimatorAudit:
    def __init__(self, job: Job, test: pd.DataFrame) -> None:
        self.job, settings = job, job.settings
        count = settings.estimator.audit_cases
        self.damaged = {"damage": damage_cases(distinct_texts(test), count, settings.seed)}
        if job.uses("adapt.valid"):
            valid = job.inputs.corpus("adapt.valid", need_references=False)
            if valid.references:
                texts = pd.DataFrame({"source": valid.sources, "text": valid.references})
                self.damaged["damage_in_domain"] = damage_cases(texts, count, seed=0)
        self.key = digest_texts(cases.to_csv() for cases in self.damaged.values())

    def run(
        self, test: pd.DataFrame, rated: Reward, damaged: Reward, logit_scale: float, folder: Path
    ) -> Results:
        """Takes the estimator's reward twice: for the held-out `test`, and for any other texts."""
        results: Results = {}
        points = []
        for feedback, rows in test.groupby("feedback"):
            rows = rows.dropna(axis=1, how="all")
            if "corrected" in rows and len(rows) < min(_FEW, len(test)):
                continue
            texts = translations(rows)
            rewards = np.asarray(rated(texts["source"].tolist(), texts["text"].tolist()))
            rewards = rewards.reshape(-1, len(rows)).T
            if feedback == "pairwise":
                rewards = rewards * logit_scale
            found = audit_ratings(rows, rewards, self._ter(rows))
            if len(self.job.ratings) > 1:
                results |= {f"{feedback}/{name}": value for name, value in found.items()}
            # With both types, pair accuracy is that on preferences, and the rest that on ratings.
            results |= {n: v for n, v in found.items() if n not in results or "accuracy" in n}
            points.append(judged(rows, rewards)[["feedback", "prediction", "target"]])
        write_table(folder / "held_out.csv", pd.concat(points))
        for name, cases in self.damaged.items():
            results |= {f"{name}/{k}": share for k, share in audit_damage(damaged, cases).items()}
        return results

    def show(self, folder: Path, results: Results) -> None:
        say(f"Reward estimator: {folder / 'estimator.ckpt'}")
        say(estimator_verdict(results))
        run = self.job.run
        figure = calibration_figure(pd.read_csv(folder / "held_out.csv"), self.job.inputs.simulated)
        write_bytes(run.folder / "calibration.png", figure)
        run.tracker.image("estimator/calibration", run.folder / "calibration.png")

    def _ter(self, test: pd.DataFrame) -> Values | None:
        """Sentence TER [rows, sides], which takes longer than fitting a head."""
        if "reference" not in test:
            return None
        texts = translations(test)
        language = as_written(self.job.settings.data.target_lang, texts["reference"])
        lines = texts["text"].tolist(), texts["reference"].tolist()
        key = {"texts": digest_texts([*lines[0], *lines[1]]), "language": language}
        ter = self.job.cache.array("ter", key, lambda _: np.array(sentence_ter(*lines, language)))
        return ter.reshape(-1, len(test)).T
