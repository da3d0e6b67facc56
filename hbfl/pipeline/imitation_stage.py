"""A warm start for the learner: supervised training on the translations that raters liked best."""

from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import seed_everything

from hbfl.data.adaptation import AdaptationDataModule, Log
from hbfl.feedback.targets import best_translations
from hbfl.learners.offline import ImitationLearner
from hbfl.learners.validation import Validation
from hbfl.modeling.fit import Choice, fit
from hbfl.pipeline.job import Job, decisive
from hbfl.pipeline.policy_stage import PolicyStage
from hbfl.policies import Policy, load_policy
from hbfl.policies.lora import lora
from hbfl.runs.console import say
from hbfl.runs.files import PROGRESS
from hbfl.runs.provenance import digest_texts
from hbfl.runs.run import read_results, write_results

_AVERAGING = 0.95


class ImitationStage:
    """Creating the stage reads and checks its inputs; `apply` does the work."""

    def __init__(self, job: Job, start: PolicyStage, validation: Validation) -> None:
        self.job, self.validation, settings = job, validation, job.settings
        self.options = job.trainer_options("imitation", settings.imitation.trainer)
        targets = job.targets
        if settings.reward.get("shuffle"):
            permute = np.random.default_rng(settings.seed).permutation
            targets = targets.assign(
                target=targets.groupby("feedback")["target"].transform(permute)
            )
        # A translation learned by heart would pass for a better model.
        judged = list(validation.sources)
        if job.inputs.has_corpus("adapt.test"):
            judged += job.inputs.sources("adapt.test")
        self.texts = best_translations(targets[~targets["source"].isin(judged)])
        self.decoding = settings.policy.model_dump(include={"beam_size", "max_length_ratio"})
        self.key = settings.imitation.model_dump(exclude={"slowdown"}) | {
            "trainer": decisive(self.options),
            "policy": start.key,
            "lora": settings.policy.lora,
            "texts": digest_texts([self.texts.to_csv(index=False)]),
            "valid": digest_texts([*validation.sources, *validation.anchors]),
            "target_lang": settings.data.target_lang,
            "decoding": self.decoding,
            "seed": settings.seed,
        }

    def apply(self, policy: Policy) -> bool:
        """Give `policy` the weights that validated best, and say whether those are new."""
        limit = self.job.settings.imitation.max_tokens
        sources = self.texts["source"].tolist()
        if not sources or sum(len(ids) <= limit for ids in policy.source_ids(sources)) < 2:
            say("Too few well-rated translations to imitate.")
            return False
        folder = self.job.cache.fetch("imitation", self.key, lambda new: self._fit(policy, new))
        results = read_results(folder)
        self.job.run.results.update({f"imitation/{name}": v for name, v in results.items()})
        if not results["best_step"]:
            say("Imitation did not help on validation, so the learner starts without it.")
            return False
        say(f"The learner starts from step {results['best_step']} of imitation.")
        policy.load_state_dict(load_policy(folder / "policy.ckpt").state_dict())
        return True

    def _fit(self, policy: Policy, folder: Path) -> None:
        settings, config = self.job.settings, self.job.settings.imitation
        sources, texts = self.texts["source"].tolist(), self.texts["translation"].tolist()
        say(f"Imitating the best-rated translations of {len(sources):,} sources")
        data = AdaptationDataModule(
            Log(sources, texts, torch.ones(len(sources))),
            self.validation.sources,
            policy.source_ids,
            batch_size=config.batch_size,
            max_tokens=config.max_tokens,
            seed=settings.seed,
            stage="imitation",
        )
        seed_everything(settings.seed, verbose=False)
        with lora(policy, settings.policy.lora):
            module = ImitationLearner(
                policy, lr=config.lr, validation=self.validation, **self.decoding
            )
            choice = Choice(module.monitor, maximize=True, averaging=_AVERAGING)
            tracker, state = self.job.run.tracker, folder / PROGRESS / "imitation.pt"
            fitted = fit(
                module, data, self.options, tracker, choice, title="Imitating", state=state
            )
        if fitted.best_step:
            policy.save(folder / "policy.ckpt")
        write_results(folder, fitted._asdict())
