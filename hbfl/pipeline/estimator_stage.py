"""The reward estimator: a checkpoint, or one fitted to the ratings and cached."""

from functools import cached_property
from pathlib import Path

import torch
from pytorch_lightning import seed_everything

from hbfl.data.ratings import RatingsDataModule, split_targets
from hbfl.feedback.targets import training_targets
from hbfl.modeling import hub
from hbfl.modeling.fit import fit
from hbfl.pipeline.components import bind
from hbfl.pipeline.job import Job
from hbfl.rewards import Estimator, load_estimator
from hbfl.rewards.module import RewardEstimatorModule
from hbfl.rewards.quality import held_out_quality
from hbfl.runs.cache import digest_texts
from hbfl.runs.console import say, warn
from hbfl.runs.errors import UserError
from hbfl.runs.run import read_results, write_results


class EstimatorStage:
    """Creating the stage reads and checks its inputs; `checkpoint` does the work."""

    def __init__(self, job: Job) -> None:
        self.job, self.config = job, job.settings.estimator
        self.build = bind(self.config.model, "estimator.model")
        self.given = load_estimator(self.config.checkpoint) if self.config.checkpoint else None
        if self.given is not None:
            return
        if self.build.wants("name") != bool(self.config.name):
            raise UserError("estimator.name names the pretrained model of estimator=encoder.")
        if self.config.name:
            hub.check_encoder(self.config.name)
        self.options = job.trainer_options("estimator", self.config.trainer)
        everything, ratings = job.targets, job.settings.ratings
        if ratings.filter != "none":
            everything = training_targets(job.ratings, ratings.normalize)
        self.targets = split_targets(
            everything, job.targets, self.config.held_out, job.settings.seed
        )
        self.key = self.config.model_dump() | {
            "name": self.config.name and hub.fingerprint(self.config.name),
            "trainer": self.options,
            "targets": digest_texts([self.targets.to_csv()]),
            "target_lang": job.settings.data.target_lang,
            "seed": job.settings.seed,
        }

    @cached_property
    def checkpoint(self) -> Path:
        if self.config.checkpoint:
            return self.config.checkpoint
        folder = self.job.cache.fetch("estimator", self.key, self._fit)
        say(f"Reward estimator: {folder / 'estimator.ckpt'}")
        self.job.run.results.update(results := read_results(folder))
        rho = results["estimator/spearman_human"]
        if not isinstance(rho, float) or rho <= 0:
            warn("On held-out sources, the estimator follows the ratings no better than chance.")
        return folder / "estimator.ckpt"

    @property
    def estimator(self) -> Estimator:
        estimator = load_estimator(self.checkpoint) if self.given is None else self.given
        return estimator.requires_grad_(False).to(self.job.device)

    def _fit(self, folder: Path) -> None:
        job, seed = self.job, self.job.settings.seed
        targets, sides = self.targets, job.ratings.sides
        train, test = (targets[targets["split"] == name] for name in ("train", "test"))
        say(f"Fitting the reward estimator on {len(train):,} items, testing on {len(test):,}")
        seed_everything(seed, verbose=False)
        texts = dict.fromkeys(train[["source", *sides]].to_numpy().flat)
        estimator: Estimator = self.build(name=self.config.name, texts=texts).to(job.device)
        data = RatingsDataModule(
            targets,
            sides,
            estimator.featurize,
            batch_size=self.config.batch_size,
            seed=seed,
        )
        if estimator.cut_texts:
            warn(
                f"{estimator.cut_texts} rated texts are too long: the estimator reads their start."
            )
        estimator.calibrate(data.training_features())
        module, tracker = RewardEstimatorModule(estimator, self.config.lr), job.run.tracker
        fitted = fit(module, data, self.options, tracker, title="Estimator", monitor=module.monitor)
        with torch.no_grad():
            rewards = torch.cat([module.cpu().eval()(batch) for batch in data.predict_dataloader()])
        quality = held_out_quality(test, sides, rewards.numpy(), job.settings.data.target_lang)
        estimator.save(folder / "estimator.ckpt")
        write_results(folder, {**fitted._asdict(), **quality})
