"""The starting policy: a checkpoint, a pretrained model, or one pre-trained here and cached."""

from functools import cached_property
from pathlib import Path

from pytorch_lightning import seed_everything

from hbfl.data.corpus import ParallelFiles
from hbfl.data.languages import find_language
from hbfl.data.pretraining import PretrainingDataModule, TokenizedCorpus
from hbfl.modeling import hub
from hbfl.modeling.fit import Choice, fit
from hbfl.pipeline.components import bind
from hbfl.pipeline.job import Job, decisive
from hbfl.policies import Policy, load_policy
from hbfl.policies.module import Seq2SeqModule
from hbfl.runs.console import say, warn
from hbfl.runs.errors import UserError
from hbfl.runs.files import PROGRESS
from hbfl.runs.provenance import digest_file
from hbfl.runs.run import read_results, write_results

_VOCABULARY_PAIRS = 200_000  # more only slow BPE down


class PolicyStage:
    """Creating the stage reads and checks its inputs; `policy` does the work."""

    def __init__(self, job: Job) -> None:
        self.job, self.settings = job, job.settings
        config, data = self.settings.policy, self.settings.data
        self.build = bind(config.model, "policy.model")
        self.given: Policy | None = None
        self.languages = [data.source_lang, data.target_lang]
        self.key: dict[str, object] = {"model": config.model, "languages": self.languages}
        if config.checkpoint:
            self.given = load_policy(config.checkpoint)
            self._check_languages(self.given.languages)
            if config.name:
                warn("policy.checkpoint is the starting model, so policy.name goes unused.")
            if (
                self.settings.stage != "baseline"
                and type(self.given).__name__ not in config.model["_target_"]
            ):
                warn(
                    "The learning rate and length of training are those of another kind of policy. "
                    f"For this checkpoint, add policy={self.given.architecture}."
                )
            self.key = {"checkpoint": digest_file(config.checkpoint)}
        elif self.build.wants("name"):
            if not config.name:
                raise UserError("policy.name must be set to a hub name or a folder.")
            languages = {"source_lang": data.source_lang, "target_lang": data.target_lang}
            self.given = self.build(name=config.name, **languages)
            self.given.languages = self.languages
            self.key |= {"weights": hub.fingerprint(config.name)}
        elif config.name:
            raise UserError("policy.name names a pretrained model, so it needs policy=hf.")

        self.trains = self.given is None or self.settings.stage == "pretrain"
        if self.given is None and not job.inputs.has_corpus("pretrain.train"):
            raise UserError(
                "There is no model to start from: set policy=hf with policy.name, or "
                "policy.checkpoint, or data.pretrain.train and .valid to train one."
            )
        if self.trains:
            pretrain = self.settings.pretrain
            self.options = job.trainer_options("pretrain", pretrain.trainer)
            self.train, self.valid = (job.inputs.files(f"pretrain.{s}") for s in ("train", "valid"))
            self.key |= pretrain.model_dump() | {
                "trainer": decisive(self.options),
                "train": self.train.digest,
                "valid": self.valid.digest,
                "seed": self.settings.seed,
            }

    @cached_property
    def policy(self) -> Policy:
        if self.given is not None and not self.trains:
            return self.given.to(self.job.device)
        folder = self.job.cache.fetch("pretrain", self.key, self._pretrain)
        say(f"Pre-trained policy: {folder / 'policy.ckpt'}")
        if self.settings.stage == "pretrain":
            self.job.run.results.update(read_results(folder))
        return load_policy(folder / "policy.ckpt").to(self.job.device)

    def _check_languages(self, own: list[str] | None) -> None:
        if own and list(map(find_language, own)) != list(map(find_language, self.languages)):
            raise UserError(
                f"policy.checkpoint translates {own[0]} to {own[1]}, but data.source_lang and "
                f"data.target_lang are {' and '.join(self.languages)}."
            )

    def _pretrain(self, folder: Path) -> None:
        config, seed = self.settings.pretrain, self.settings.seed
        say(f"Pre-training the policy on {self.train.size:,} sentence pairs")
        seed_everything(seed, verbose=False)
        policy = self.given or self.build(corpus=self.train.sample(_VOCABULARY_PAIRS))
        data = PretrainingDataModule(
            *(self._tokenized(corpus, policy) for corpus in (self.train, self.valid)),
            batch_tokens=config.batch_tokens,
            batch_size=config.batch_size,
            max_tokens=config.max_tokens,
            seed=seed,
        )
        module, tracker = Seq2SeqModule(policy, config.lr), self.job.run.tracker
        choice, state = Choice(module.monitor), folder / PROGRESS / "pretrain.pt"
        fitted = fit(module, data, self.options, tracker, choice, title="Pre-training", state=state)
        policy.languages = self.languages
        policy.save(folder / "policy.ckpt")
        write_results(folder, fitted._asdict())

    def _tokenized(self, corpus: ParallelFiles, policy: Policy) -> TokenizedCorpus:
        def write(folder: Path) -> None:
            tokenizers = policy.tokenize_sources, policy.tokenize_targets
            TokenizedCorpus.write(folder, policy.vocabulary, corpus, *tokenizers)

        key = {"corpus": corpus.digest, "tokenizer": policy.blueprint.digest()}
        return TokenizedCorpus(self.job.cache.fetch("tokens", key, write), policy.vocabulary)
