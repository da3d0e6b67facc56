"""The reward estimator: a checkpoint, or one fitted to the ratings and audited."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from hbfl.data.domains import separability
from hbfl.data.ratings import RatingsDataModule, limit_training, split_targets
from hbfl.data.seen import SeenSources
from hbfl.feedback.direction import refuse_falling
from hbfl.feedback.targets import distinct_texts, permuted
from hbfl.io import UserError, digest_file, digest_texts
from hbfl.models import hub
from hbfl.pipeline.audit import EstimatorAudit
from hbfl.pipeline.components import bind
from hbfl.pipeline.features import FeatureCache
from hbfl.pipeline.forecast import planned_steps
from hbfl.pipeline.job import Job
from hbfl.pipeline.pretrain import starting_policy
from hbfl.pipeline.stage import Ref, Stage, key_of
from hbfl.pipeline.synthetic import Synthetic, auxiliary_data, negatives
from hbfl.policies import Policy
from hbfl.rewards import EncoderEstimator, Estimator, Reward
from hbfl.rewards.base import Scale
from hbfl.rewards.damage import TRAINED
from hbfl.rewards.module import LossScales, RewardEstimatorModule
from hbfl.rewards.text_encoder import split_name
from hbfl.runs import Results, say
from hbfl.training.callbacks import trained_weights
from hbfl.training.fit import CheckpointSelection, FitResult
from hbfl.training.optimization import linear_decay

_FOLDS = 5


def given_estimator(job: Job) -> Ref[Estimator] | None:
    if not (path := job.settings.estimator.checkpoint):
        return None
    style, permute = bool(job.settings.safeguards.style), job.settings.ratings.permute

    def read() -> Estimator:
        model = Estimator.load(path).to(job.device)
        if permute:
            if not model.control_weights:
                raise UserError(
                    f"{path} has no control for ratings.permute. Give the ratings in its place."
                )
            model.load_state_dict(model.control_weights, strict=False)
            job.run.results["ratings/permuted"] = True
        if not style:
            model.ignore_style()
        return model

    recipe = {"checkpoint": digest_file(path), "style": style, "permute": permute}
    estimator = Ref(key_of(recipe), read)
    if "language" not in job.settings.skip_checks:
        estimator.view.check_languages(job.inputs.languages)
    job.leaks.inherit("estimator", estimator.view.seen)
    return estimator


def fit_estimator(job: Job, policy: Ref[Policy] | None, last: bool = False) -> Ref[Estimator]:
    """`policy` is the one that will learn from the estimator, if there is one."""
    fit = _Fit(job, policy, last)
    return fit.stage.output(Estimator, fit.recipe, fit.train, fit.audit.show, fit.seconds)


class _Fit:
    def __init__(self, job: Job, policy: Ref[Policy] | None, last: bool) -> None:
        self.job, self.config = job, job.settings.estimator
        config, seed = self.config, job.settings.seed
        # Weights in int8 cannot be tuned.
        floats = {"int8": False} if config.tuning.steps and "int8" in config.model else {}
        self.build = bind(config.model | floats, "estimator.model")
        if self.build.wants("name") != bool(config.name):
            raise UserError("estimator.name names the pretrained models of estimator=encoder.")
        if config.tuning.steps and not config.name:
            raise UserError("estimator.tuning is for the pretrained models of estimator=encoder.")
        # The ratings come first, so that a mistake in them shows without a word to the hub.
        targets = split_targets(job.all_targets, job.targets, config.held_out, seed)
        encoders = list(map(split_name, config.name or []))
        for name, depth in encoders:
            hub.check_encoder(name, depth)
        decay = {"_target_": f"{linear_decay.__module__}.linear_decay"} if config.decay else None
        scheduled = config.model_copy(update={"schedule": config.schedule or decay})
        self.stage = Stage(job, "estimator", scheduled, last=last)
        self.targets = limit_training(targets, config.items, seed)
        self.rated = self.targets.query("split == 'train'")
        self.test, self.auxiliary = self.targets.query("split == 'test'"), Synthetic()
        if config.auxiliary.rate:
            self.auxiliary = auxiliary_data(job, policy or starting_policy(job))
        self.negatives = negatives(job, policy)
        self.audit = EstimatorAudit(job, self.test)
        style = job.settings.safeguards.style
        self.judge = policy if style == "auto" and config.name else None  # of the domain
        self.recipe = {
            "name": [(hub.fingerprint(name), depth) for name, depth in encoders],
            "targets": digest_texts([self.targets.to_csv()]),
            "synthetic": [self.auxiliary.key, self.negatives.key],
            "style": bool(style),
            "domain": self.judge and [self.judge.key, digest_texts(job.training_sources)],
            "audit": self.audit.key,
            "languages": job.rated_languages,
            "checked": not (
                "direction" in job.settings.skip_checks or job.settings.ratings.permute
            ),
        }

    def train(self, folder: Path) -> tuple[Estimator, Results]:
        job, config, style = self.job, self.config, self._rewards_style()
        auxiliary, damaged = self.auxiliary.tables(), self.negatives.tables()
        counts = f"{len(self.rated):,} items"
        if cases := sum(map(len, damaged)):
            counts += f" and {cases:,} synthetic negatives"
        say(f"Fitting the reward estimator on {counts}")
        self.stage.seed()
        words = dict.fromkeys(distinct_texts(pd.concat([self.rated, *auxiliary])).to_numpy().flat)
        estimator: Estimator = self.build(name=config.name, texts=words).to(job.device)
        frozen = [self.recipe["name"], config.model["_target_"], self.build.arguments.get("int8")]
        precision = self.stage.options.get("precision")
        cache = FeatureCache(estimator, job.cache, frozen if config.name else None, precision)
        synthetic = auxiliary + damaged
        data = self._data(self.targets, synthetic, config.batch_size)
        parts = [rows for _, rows in self.targets.groupby("feedback")] + synthetic
        features = cache.features(data.texts, parts)
        if self.recipe["checked"]:
            _check_direction(estimator, features, data)
        estimator.calibrate(features[data.texts_in("train")], self.scale)
        untrained, held_out = trained_weights(estimator), torch.full((len(features),), torch.nan)

        def fit(stage: Stage, targets: pd.DataFrame) -> FitResult:
            estimator.load_state_dict(untrained, strict=False)
            data = self._data(targets, synthetic, config.batch_size)
            return self._fit(stage, estimator, features.__getitem__, data, folder)

        def predict(test: pd.DataFrame) -> None:
            if not style:
                estimator.ignore_style()
            rows = torch.tensor(data.texts["source"].isin(test["source"]).to_numpy())
            held_out[rows] = estimator.eval().to(job.device).rewards(features[rows])

        def rated(sources: Sequence[str], translations: Sequence[str]) -> Tensor:
            wanted = pd.MultiIndex.from_tuples(zip(sources, translations, strict=True))
            return held_out[torch.tensor(pd.MultiIndex.from_frame(data.texts).get_indexer(wanted))]

        if config.control:
            fit(replace(self.stage, name="control"), permuted(self.targets, job.settings.seed + 1))
            estimator.control_weights = trained_weights(estimator)
        tests = [self.test]
        for number in range(1, self.folds):
            split = split_targets(
                job.all_targets, job.targets, config.held_out, job.settings.seed, number
            )
            fit(replace(self.stage, name=f"fold-{number}"), split)
            tests.append(split.query("split == 'test'"))
            predict(tests[-1])
        results: Results = fit(self.stage, self.targets)._asdict()
        rewards: tuple[Reward, Reward] = rated, cache.reward
        if config.tuning.steps:
            tuning = self._data(self.targets, synthetic, config.tuning.batch_size)
            results["estimator/tuned_steps"] = steps = self._tune(
                estimator, tuning, folder
            ).best_step
            rewards = estimator.score, replace(cache, key=None).reward
            if steps:  # its features now know the ratings
                estimator.control_weights = {}
        predict(self.test)
        test = pd.concat(tests).drop_duplicates(ignore_index=True)
        results |= {"estimator/train_items": len(self.rated), "estimator/test_items": len(test)}
        results |= self.audit.run(test, *rewards, config.logits_per_unit / self.scale.unit, folder)
        sources = pd.concat([job.all_targets, *synthetic])["source"]
        estimator.seen = SeenSources.of(set(sources) - set(self.test["source"]))
        estimator.languages = job.rated_languages
        return estimator, results

    def seconds(self) -> float:
        config, sources = self.config, self.targets["source"].tolist()
        cases = len(TRAINED) * (config.damage.rated + config.damage.samples)
        cases += sum(map(len, self.audit.damaged.values()))
        steps = planned_steps(self.stage.options, len(self.rated) / config.batch_size)
        fits = self.folds + config.control
        return self.job.forecast.estimating(sources, len(sources) + cases, fits * steps)

    @property
    def folds(self) -> int:
        """A head on frozen features is quick to fit, so few ratings are all tested on in turn."""
        config = self.config
        quick = config.name and not (config.tuning.steps or config.items)
        few = len(self.test) < config.cross_validate_below
        return min(_FOLDS, round(1 / config.held_out)) if quick and few else 1

    @property
    def scale(self) -> Scale:
        """Preferences alone give rewards that are Bradley-Terry logits."""
        ratings = self.rated.loc[self.rated["feedback"] == "cardinal", "target"]
        if ratings.empty:
            return Scale(0.0, self.config.logits_per_unit)
        return Scale(float(ratings.mean()), float(ratings.std(ddof=0)) or 1.0)

    def _rewards_style(self) -> bool:
        """Text of another domain must not be given the rated text's style."""
        if not self.judge:
            return bool(self.recipe["style"])
        texts = self.targets["source"], self.job.training_sources
        accuracy = separability(*texts, self.judge.view.source_ids)
        if accuracy < self.config.other_domain:
            return True
        say(
            f"The rated sources are of another domain (their words tell them from yours in "
            f"{accuracy:.0%} of cases), so the reward leaves out style."
        )
        return False

    def _tune(self, estimator: Estimator, data: RatingsDataModule, folder: Path) -> FitResult:
        """Train the encoders too. If that never validates better, they stay as they were."""
        assert isinstance(estimator, EncoderEstimator)
        config, stage = self.config.tuning, replace(self.stage, name="tuning")
        for encoder in estimator.encoders:
            encoder.unfreeze()

        def features(rows: Tensor) -> Tensor:
            return estimator.featurize(*data.texts.iloc[rows.numpy()].to_numpy().T.tolist())

        length = {"max_steps": config.steps, "val_check_interval": max(1, config.steps // 4)}
        stage.options |= length | {"max_epochs": -1, "gradient_clip_val": 1.0}
        return self._fit(stage, estimator, features, data, folder)

    def _data(
        self, targets: pd.DataFrame, synthetic: list[pd.DataFrame], batch_size: int
    ) -> RatingsDataModule:
        table = pd.concat([*(rows for _, rows in targets.groupby("feedback")), *synthetic])
        tested = table["source"].isin(targets.query("split == 'test'")["source"])
        table["split"] = table["split"].mask(tested & (table["split"] == "damage"), "unused")
        rate, seed = self.config.auxiliary.rate, self.job.settings.seed
        mixed = {"auxiliary": rate / (1 - rate), "damage": self.config.damage.per_item}
        return RatingsDataModule(table, batch_size, seed, **mixed)

    def _fit(
        self,
        stage: Stage,
        estimator: Estimator,
        features: Callable[[Tensor], Tensor],
        data: RatingsDataModule,
        folder: Path,
    ) -> FitResult:
        config, items, tuning = self.config, len(self.rated), stage.name == "tuning"
        hinge = max(config.damage.weight, config.damage.min_items / items), config.damage.margin
        scales = LossScales(self.scale.unit, config.logits_per_unit, items, *hinge)
        optimization = stage.optimization(config.tuning.lr if tuning else config.lr)
        module = RewardEstimatorModule(estimator, features, scales, optimization, stage.name)
        selection = CheckpointSelection(keep_start=tuning)
        quiet = not (tuning or stage is self.stage)
        return stage.fit(estimator, lambda: (module, data), selection, folder, quiet)


def _check_direction(estimator: Estimator, features: Tensor, data: RatingsDataModule) -> None:
    """Without references, how well the encoders match each text to its source stands in."""
    rows = torch.tensor(data.rows["train"])
    rows = rows[data.items.rated[rows]]
    if (adequacy := estimator.adequacy(features[data.items.texts[rows, 0]])) is not None:
        sign = "translations come closer to the meaning of their sources"
        refuse_falling(data.items.targets[rows], adequacy, sign, "cardinal", least=0.1)
