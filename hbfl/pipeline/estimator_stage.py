"""The reward estimator: a checkpoint, or one fitted to the ratings, audited and cached."""

from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pytorch_lightning import seed_everything
from torch import Tensor

from hbfl.data.ratings import RatingsDataModule, limit_training, split_targets
from hbfl.feedback.targets import training_targets
from hbfl.metrics.corpus import sentence_ter
from hbfl.modeling import hub
from hbfl.modeling.fit import fit
from hbfl.pipeline.auxiliary_stage import AuxiliaryStage
from hbfl.pipeline.components import bind
from hbfl.pipeline.job import Job
from hbfl.reporting.plots import calibration_figure
from hbfl.rewards import Estimator, load_estimator
from hbfl.rewards.audit import audit_damage, audit_ratings
from hbfl.rewards.module import RewardEstimatorModule
from hbfl.rewards.quality import Values, judged, translations
from hbfl.runs.cache import digest_texts
from hbfl.runs.console import say, warn
from hbfl.runs.errors import UserError
from hbfl.runs.files import write_bytes
from hbfl.runs.run import read_results, write_results
from hbfl.runs.tables import write_table
from hbfl.runs.tracking import Results


class EstimatorStage:
    """Creating the stage reads and checks its inputs; `checkpoint` does the work."""

    def __init__(self, job: Job) -> None:
        self.job, self.config = job, job.settings.estimator
        config, seed = self.config, job.settings.seed
        self.build = bind(config.model, "estimator.model")
        self.given = load_estimator(config.checkpoint) if config.checkpoint else None
        if self.given is not None:
            return
        if self.build.wants("name") != bool(config.name):
            raise UserError("estimator.name names the pretrained model of estimator=encoder.")
        if config.name:
            hub.check_encoder(config.name)
        self.options = job.trainer_options("estimator", config.trainer)
        everything, ratings = job.targets, job.settings.ratings
        if ratings.filter != "none":
            everything = training_targets(job.ratings, ratings.normalize, like=job.targets)
        targets = split_targets(everything, job.targets, config.held_out, seed)
        self.targets = limit_training(targets, config.items, seed)
        self.auxiliary = AuxiliaryStage(job) if config.auxiliary.rate else None
        self.key = config.model_dump() | {
            "name": config.name and hub.fingerprint(config.name),
            "trainer": self.options,
            "targets": digest_texts([self.targets.to_csv()]),
            "hypotheses": self.auxiliary and self.auxiliary.key,
            "target_lang": job.settings.data.target_lang,
            "seed": seed,
        }

    @cached_property
    def checkpoint(self) -> Path:
        if self.config.checkpoint:
            return self.config.checkpoint
        run, folder = self.job.run, self.job.cache.fetch("estimator", self.key, self._fit)
        say(f"Reward estimator: {folder / 'estimator.ckpt'}")
        run.results.update(results := read_results(folder))
        rho = results["estimator/spearman_human"]
        if not isinstance(rho, float):
            warn("The held-out ratings are too few, or too alike, to test the estimator.")
        elif rho <= 0:
            warn("On held-out sources, the estimator follows the ratings no better than chance.")
        points = pd.read_csv(folder / "held_out.csv")
        figure = calibration_figure(points, self.job.ratings.feedback, self.job.inputs.simulated)
        write_bytes(run.folder / "calibration.png", figure)
        run.tracker.image("estimator/calibration", run.folder / "calibration.png")
        return folder / "estimator.ckpt"

    @property
    def estimator(self) -> Estimator:
        estimator = load_estimator(self.checkpoint) if self.given is None else self.given
        return estimator.requires_grad_(False).to(self.job.device)

    def _fit(self, folder: Path) -> None:
        job, seed, sides = self.job, self.job.settings.seed, self.job.ratings.sides
        train, test = (self.targets[self.targets["split"] == name] for name in ("train", "test"))
        synthetic = [self.auxiliary.targets()] if self.auxiliary else []
        say(f"Fitting the reward estimator on {len(train):,} items, testing on {len(test):,}")
        seed_everything(seed, verbose=False)
        texts = dict.fromkeys(pd.concat([train, *synthetic])[["source", *sides]].to_numpy().flat)
        estimator: Estimator = self.build(name=self.config.name, texts=texts).to(job.device)
        data = RatingsDataModule(
            pd.concat([self.targets, *synthetic]),
            sides,
            partial(self._features, estimator),
            batch_size=self.config.batch_size,
            seed=seed,
            auxiliary_rate=self.config.auxiliary.rate,
        )
        estimator.calibrate(data.training_features())
        module = RewardEstimatorModule(estimator, self.config.lr)
        fitted = fit(
            module,
            data,
            self.options,
            job.run.tracker,
            title="Estimator",
            monitor=module.monitor,
            keep_start=False,
        )

        with torch.no_grad():
            rewards = torch.cat([module.cpu().eval()(b) for b in data.predict_dataloader()]).numpy()
        results: Results = {**fitted._asdict(), "estimator/train_items": len(train)}
        results |= audit_ratings(test, rewards, self._ter(test))
        results |= audit_damage(estimator.to(job.device), test, seed)
        write_results(folder, results)
        write_table(folder / "held_out.csv", judged(test, rewards)[["prediction", "target"]])
        estimator.save(folder / "estimator.ckpt")

    def _features(
        self, estimator: Estimator, sources: Sequence[str], texts: Sequence[str]
    ) -> Tensor:
        """A pretrained encoder's features outlive the job: other seeds and filters share them."""

        def compute() -> Values:
            features = estimator.featurize(sources, texts).numpy()
            if cut := estimator.cut_texts:
                warn(f"{cut} rated texts are too long: the estimator reads only their start.")
            return features

        if not self.config.name:
            return torch.from_numpy(compute())
        key = {name: self.key[name] for name in ("name", "model")}
        key["texts"] = digest_texts([*sources, *texts])
        return torch.from_numpy(self.job.cache.array("features", key, compute))

    def _ter(self, test: pd.DataFrame) -> Values | None:
        """Sentence TER [rows, sides], which takes longer than fitting a head."""
        if "reference" not in test:
            return None
        texts, language = translations(test), self.job.settings.data.target_lang
        lines = texts["text"].tolist(), texts["reference"].tolist()
        key = {"texts": digest_texts([*lines[0], *lines[1]]), "language": language}
        ter = self.job.cache.array("ter", key, lambda: np.array(sentence_ter(*lines, language)))
        return ter.reshape(-1, len(test)).T
