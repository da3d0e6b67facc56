"""The reward estimator: a checkpoint, or one fitted to the ratings, audited and cached."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from pytorch_lightning import seed_everything
from torch import Tensor

from hbfl.data.domains import separability
from hbfl.data.leaks import Seen
from hbfl.data.ratings import RatingsDataModule, limit_training, split_targets
from hbfl.feedback.direction import refuse_falling
from hbfl.feedback.targets import distinct_texts
from hbfl.modeling import hub
from hbfl.modeling.fit import Choice, Fitted, fit
from hbfl.pipeline.auxiliary_stage import AuxiliaryStage
from hbfl.pipeline.components import bind
from hbfl.pipeline.damage_stage import DamageStage
from hbfl.pipeline.estimator_audit import EstimatorAudit
from hbfl.pipeline.feature_cache import FeatureCache
from hbfl.pipeline.job import Job, decisive
from hbfl.pipeline.policy_stage import PolicyStage
from hbfl.rewards import EncoderEstimator, Estimator, load_estimator
from hbfl.rewards.base import LOGITS_PER_UNIT, Scale
from hbfl.rewards.module import RewardEstimatorModule
from hbfl.rewards.text_encoder import split_name
from hbfl.runs.console import say
from hbfl.runs.errors import UserError
from hbfl.runs.provenance import digest_texts
from hbfl.runs.run import write_results
from hbfl.runs.tracking import Results
from hbfl.runs.writing import PROGRESS

_DAMAGED_PER_ITEM = 0.5  # in a batch
_OTHER_DOMAIN = 0.75  # separability


class EstimatorStage:
    """Creating the stage reads and checks its inputs; `checkpoint` does the work.

    `start` is the policy that will learn from the estimator, if there is one.
    """

    def __init__(self, job: Job, start: PolicyStage | None = None) -> None:
        self.job, self.start, self.config = job, start, job.settings.estimator
        config, seed = self.config, job.settings.seed
        self.build = bind(config.model, "estimator.model")
        self.given = load_estimator(config.checkpoint) if config.checkpoint else None
        if self.given is not None:
            if "language" not in job.settings.skip_checks:
                languages = job.inputs.languages
                self.given.check_languages(
                    languages, "estimator.checkpoint", "the data's languages are"
                )
            job.leaks.inherit("estimator", self.given.seen)
            self._set_style(self.given)
            return
        if self.build.wants("name") != bool(config.name):
            raise UserError("estimator.name names the pretrained models of estimator=encoder.")
        if config.tuning.steps and not config.name:
            raise UserError("estimator.tuning is for the pretrained models of estimator=encoder.")
        encoders = list(map(split_name, config.name or []))
        for name, depth in encoders:
            hub.check_encoder(name, depth)
        self.options = job.trainer_options("estimator", config.trainer)
        targets = split_targets(job.all_targets, job.targets, config.held_out, seed)
        self.targets = limit_training(targets, config.items, seed)
        self.train, self.test = (
            self.targets[self.targets["split"] == s] for s in ("train", "test")
        )
        self.auxiliary = None
        if config.auxiliary.rate:
            self.auxiliary = AuxiliaryStage(job, start or PolicyStage(job))
        self.damage, self.audit = DamageStage(job, start), EstimatorAudit(job, self.test)
        self.key = config.model_dump() | {
            "name": [(hub.fingerprint(name), depth) for name, depth in encoders],
            "trainer": decisive(self.options),
            "targets": digest_texts([self.targets.to_csv()]),
            "hypotheses": self.auxiliary and self.auxiliary.key,
            "samples": self.damage.key,
            "audit": self.audit.key,
            "languages": job.rated_languages,
            "checked": "direction" not in job.settings.skip_checks,
            "seed": seed,
        }

    @cached_property
    def checkpoint(self) -> Path:
        if self.config.checkpoint:
            return self.config.checkpoint
        folder = self.job.cache.fetch("estimator", self.key | {"style": self.style}, self._fit)
        say(f"Reward estimator: {folder / 'estimator.ckpt'}")
        self.audit.show(folder)
        return folder / "estimator.ckpt"

    @property
    def estimator(self) -> Estimator:
        estimator = load_estimator(self.checkpoint) if self.given is None else self.given
        return estimator.requires_grad_(False).to(self.job.device)

    @cached_property
    def style(self) -> bool:
        """Whether to reward the rated text's style, which text of another domain must not get."""
        choice = self.job.settings.safeguards.style
        if choice != "auto" or self.config.checkpoint or not (self.start and self.config.name):
            return bool(choice)
        texts = self.targets["source"], self.job.training_sources
        if (accuracy := separability(*texts, self.start.policy.source_ids)) < _OTHER_DOMAIN:
            return True
        say(
            f"The rated sources are of another domain (their words tell them from yours in "
            f"{accuracy:.0%} of cases), so the reward leaves out style."
        )
        return False

    @property
    def scale(self) -> Scale:
        """Preferences alone give rewards that are Bradley-Terry logits."""
        ratings = self.train.loc[self.train["feedback"] == "cardinal", "target"]
        if ratings.empty:
            return Scale(0.0, LOGITS_PER_UNIT)
        return Scale(float(ratings.mean()), float(ratings.std(ddof=0)) or 1.0)

    def _fit(self, folder: Path) -> None:
        job, config = self.job, self.config
        auxiliary = self.auxiliary.targets() if self.auxiliary else []
        damaged = self.damage.targets(self.test["source"])
        counts = f"{len(self.train):,} items, testing on {len(self.test):,}"
        if cases := sum(int((rows["split"] == "damage").sum()) for rows in damaged):
            counts = f"{cases:,} cases of synthetic damage and {counts}"
        say(f"Fitting the reward estimator on {counts}")
        seed_everything(job.settings.seed, verbose=False)
        words = dict.fromkeys(distinct_texts(pd.concat([self.train, *auxiliary])).to_numpy().flat)
        estimator: Estimator = self.build(name=config.name, texts=words).to(job.device)

        key = {name: self.key[name] for name in ("name", "model")} if config.name else None
        bf16 = "bf16" in str(self.options.get("precision"))
        cache = FeatureCache(estimator, job.cache, key, bf16)
        parts = [rows for _, rows in self.targets.groupby("feedback")] + auxiliary + damaged
        data = self._data(parts, config.batch_size)
        features = cache.features(data.texts, parts)
        if self.key["checked"] and isinstance(estimator, EncoderEstimator):
            self._check_direction(estimator, features, data)
        estimator.calibrate(features[data.texts_in("train")], self.scale)
        fitted = self._train(estimator, features.__getitem__, data, self.options, folder)
        results: Results = {**fitted._asdict(), "estimator/train_items": len(self.train)}

        def rated(sources: Sequence[str], translations: Sequence[str]) -> Tensor:
            wanted = pd.MultiIndex.from_tuples(zip(sources, translations, strict=True))
            rows = pd.MultiIndex.from_frame(data.texts).get_indexer(wanted)
            return estimator.rewards(features[torch.tensor(rows)])

        rewards = rated, cache.reward
        if config.tuning.steps:
            results["estimator/tuned_steps"] = self._tune(estimator, parts, folder).best_step
            rewards = estimator.score, replace(cache, key=None).reward
        self._set_style(estimator.eval().to(job.device))
        write_results(folder, results | self.audit.run(*rewards, self.scale.unit, folder))
        sources = set(job.all_targets["source"]) - set(self.test["source"])
        sources.update(self.damage.sources, *(rows["source"] for rows in auxiliary))
        estimator.languages, estimator.seen = job.rated_languages, Seen.of(sources)
        estimator.save(folder / "estimator.ckpt")

    def _check_direction(
        self, estimator: EncoderEstimator, features: Tensor, data: RatingsDataModule
    ) -> None:
        """Without references, how well the encoders match each text to its source stands in."""
        rows = torch.tensor(data.rows["train"])
        rows = rows[data.items.rated[rows]]
        adequacy = estimator.adequacy(features[data.items.texts[rows, 0]])
        sign = "translations come closer to the meaning of their sources"
        refuse_falling(data.items.targets[rows], adequacy, sign, "cardinal", least=0.1)

    def _set_style(self, estimator: Estimator) -> None:
        if isinstance(estimator, EncoderEstimator) and not self.style:
            estimator.head.ignore_style()

    def _tune(self, estimator: Estimator, parts: list[pd.DataFrame], folder: Path) -> Fitted:
        """Train the encoders too. If that never validates better, they stay as they were."""
        assert isinstance(estimator, EncoderEstimator)
        config = self.config.tuning
        data = self._data(parts, config.batch_size)
        for encoder in estimator.encoders:
            encoder.unfreeze()

        def features(rows: Tensor) -> Tensor:
            return estimator.featurize(*data.texts.iloc[rows.numpy()].to_numpy().T.tolist())

        length = {"max_steps": config.steps, "val_check_interval": max(1, config.steps // 4)}
        options = self.options | length | {"max_epochs": -1, "gradient_clip_val": 1.0}
        return self._train(estimator, features, data, options, folder, tuning=True)

    def _data(self, parts: list[pd.DataFrame], batch_size: int) -> RatingsDataModule:
        rate = self.config.auxiliary.rate
        mixed = {"auxiliary": rate / (1 - rate), "damage": _DAMAGED_PER_ITEM}
        seed = self.job.settings.seed
        return RatingsDataModule(pd.concat(parts), batch_size=batch_size, seed=seed, mixed=mixed)

    def _train(
        self,
        estimator: Estimator,
        features: Callable[[Tensor], Tensor],
        data: RatingsDataModule,
        options: Mapping[str, Any],
        folder: Path,
        tuning: bool = False,
    ) -> Fitted:
        stage, config = "tuning" if tuning else "estimator", self.config
        module = RewardEstimatorModule(
            estimator,
            features,
            unit=self.scale.unit,
            items=len(self.train),
            lr=config.tuning.lr if tuning else config.lr,
            decay=config.decay,
            stage=stage,
        )
        choice, state = Choice(module.monitor, keep_start=tuning), folder / PROGRESS / f"{stage}.pt"
        return fit(
            module, data, options, self.job.run.tracker, choice, title=stage.title(), state=state
        )
