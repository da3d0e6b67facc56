"""A warm start for the learner: supervised training on the translations that raters liked best."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from pytorch_lightning import seed_everything

from hbfl.data.adaptation import AdaptationDataModule, Log
from hbfl.data.leaks import Seen, hash_sources
from hbfl.feedback.targets import best_translations
from hbfl.learners.offline import ImitationLearner
from hbfl.learners.validation import Validation
from hbfl.modeling.fit import Choice, fit
from hbfl.pipeline.job import Job, decisive
from hbfl.pipeline.policy_stage import PolicyStage
from hbfl.policies import Policy, load_policy
from hbfl.policies.lora import lora
from hbfl.runs.console import say
from hbfl.runs.provenance import digest_texts
from hbfl.runs.run import read_results, write_results
from hbfl.runs.writing import PROGRESS

_AVERAGING = 0.95


class ImitationStage:
    """Creating the stage reads and checks its inputs; `apply` does the work."""

    def __init__(self, job: Job, start: PolicyStage, validation: Validation) -> None:
        self.job, self.validation, settings = job, validation, job.settings
        precision = settings.trainer.model_dump(include={"precision"}, exclude_none=True)
        trainer = settings.imitation.trainer.model_copy(update=precision)
        self.options = job.trainer_options("imitation", trainer)
        targets = job.targets
        if settings.reward.get("shuffle"):
            permute = np.random.default_rng(settings.seed).permutation
            targets = targets.assign(
                target=targets.groupby("feedback")["target"].transform(permute)
            )
        # A translation learned by heart would pass for a better model.
        judged = Seen.of(validation.sources).hashes
        self.texts = best_translations(targets[~np.isin(hash_sources(targets["source"]), judged)])
        self.key = settings.imitation.model_dump(exclude={"slowdown"}) | {
            "trainer": decisive(self.options),
            "policy": start.key,
            "lora": settings.policy.lora,
            "texts": digest_texts([self.texts.to_csv(index=False)]),
            "valid": digest_texts([*validation.sources, *validation.anchors]),
            "target_lang": settings.data.target_lang,
            "decoding": settings.policy.decoding,
            "seed": settings.seed,
        }

    def apply(self, policy: Policy) -> bool:
        """Give `policy` the weights that validated best, and say whether those are new."""
        log = self._learnable(policy)
        if len(log.sources) < 2:
            say("Too few well-rated translations to imitate.")
            return False
        folder = self.job.cache.fetch("imitation", self.key, partial(self._fit, policy, log))
        results = read_results(folder)
        self.job.run.results.update({f"imitation/{name}": v for name, v in results.items()})
        if not results["best_step"]:
            say("Imitation did not help on validation, so the learner starts without it.")
            return False
        say(f"The learner starts from step {results['best_step']} of imitation.")
        policy.load_state_dict(load_policy(folder / "policy.ckpt").state_dict())
        return True

    def _learnable(self, policy: Policy) -> Log:
        """Without long sources, and without translations longer than the policy may give."""
        settings = self.job.settings
        pairs = [
            (x, y)
            for x, y in self.texts.itertuples(index=False)
            if (n := len(policy.source_ids([x])[0])) <= settings.imitation.max_tokens
            and len(policy.target_ids([y])[0]) <= settings.policy.max_length_ratio * n + 10
        ]
        return Log([x for x, _ in pairs], [y for _, y in pairs], torch.ones(len(pairs)))

    def _fit(self, policy: Policy, log: Log, folder: Path) -> None:
        settings, config = self.job.settings, self.job.settings.imitation
        say(f"Imitating the best-rated translations of {len(log.sources):,} sources")
        data = AdaptationDataModule(
            log,
            self.validation.sources,
            policy.source_ids,
            batch_size=config.batch_size,
            max_tokens=config.max_tokens,
            seed=settings.seed,
        )
        seed_everything(settings.seed, verbose=False)
        with lora(policy, settings.policy.lora):
            module = ImitationLearner(
                policy, lr=config.lr, validation=self.validation, **settings.policy.decoding
            )
            choice = Choice(module.monitor, maximize=True, averaging=_AVERAGING)
            tracker, state = self.job.run.tracker, folder / PROGRESS / "imitation.pt"
            fitted = fit(
                module, data, self.options, tracker, choice, title="Imitating", state=state
            )
        if fitted.best_step:
            policy.save(folder / "policy.ckpt")
        write_results(folder, fitted._asdict())
