"""The starting policy: a checkpoint, a pretrained model, or one pre-trained here and cached."""

from functools import cached_property
from pathlib import Path

from pytorch_lightning import seed_everything

from hbfl.data.corpus import ParallelFiles
from hbfl.data.leaks import Seen
from hbfl.data.pretraining import PretrainingDataModule, TokenizedCorpus
from hbfl.modeling import hub
from hbfl.modeling.fit import Choice, fit
from hbfl.pipeline.components import bind
from hbfl.pipeline.job import Job, decisive
from hbfl.policies import GruPolicy, HfPolicy, Policy, load_policy
from hbfl.policies.lora import check_lora, lora
from hbfl.policies.module import Seq2SeqModule
from hbfl.runs.console import say
from hbfl.runs.errors import UserError
from hbfl.runs.provenance import digest_file
from hbfl.runs.run import read_results, write_results
from hbfl.runs.writing import PROGRESS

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
            self.given.check_languages(
                self.languages, "policy.checkpoint", "the data's languages are"
            )
            self._check_group(self.given)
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

        if self.given is not None:
            job.leaks.inherit("policy", self.given.seen)
        if config.lora and self.settings.stage in ("pretrain", "adapt"):
            check_lora(self.given)
        self.trains = self.given is None or self.settings.stage == "pretrain"
        if self.given is None and not job.inputs.has_corpus("pretrain.train"):
            raise UserError(
                "There is no model to start from: set policy=hf with policy.name, or "
                "policy.checkpoint, or data.pretrain.train and .valid to train one."
            )
        if self.trains:
            pretrain = self.settings.pretrain
            self.options = job.trainer_options("pretrain", pretrain.trainer)
            self.train, self.valid = map(job.pretraining_files, ("train", "valid"))
            self.key |= pretrain.model_dump() | {
                "trainer": decisive(self.options),
                "train": self.train.digest,
                "valid": self.valid.digest,
                "lora": config.lora,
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

    def _check_group(self, given: Policy) -> None:
        config = self.settings.policy
        if config.name:
            raise UserError("Give one starting model: policy.checkpoint or policy.name.")
        prompt, generation = config.model.get("prompt"), config.model.get("generation")
        if generation or prompt not in (None, getattr(given, "prompt", None)):
            raise UserError(
                "policy.checkpoint has its own prompt and generation settings: drop yours."
            )
        group = getattr(self.build.target, "__self__", None)
        known = isinstance(given, GruPolicy | HfPolicy) and group in (GruPolicy, HfPolicy)
        if known and type(given) is not group and self.settings.stage != "baseline":
            raise UserError(
                f"policy.checkpoint holds a model for policy={given.architecture}, which the rates "
                "of another would harm. Leave out policy=, and the checkpoint decides."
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
        tracker, state = self.job.run.tracker, folder / PROGRESS / "pretrain.pt"
        with lora(policy, self.settings.policy.lora):
            module = Seq2SeqModule(policy, config.lr)
            choice = Choice(module.monitor)
            fitted = fit(
                module, data, self.options, tracker, choice, title="Pre-training", state=state
            )
        policy.languages, policy.seen = self.languages, policy.seen if self.given else Seen()
        for corpus in self.train, self.valid:
            policy.seen |= Seen(corpus.hashes[corpus.kept])
        policy.save(folder / "policy.ckpt")
        write_results(folder, fitted._asdict())

    def _tokenized(self, corpus: ParallelFiles, policy: Policy) -> TokenizedCorpus:
        def write(folder: Path) -> None:
            tokenizers = policy.tokenize_sources, policy.tokenize_targets
            TokenizedCorpus.write(folder, policy.vocabulary, corpus, *tokenizers)

        key = {"corpus": corpus.digest, "tokenizer": policy.blueprint.digest()}
        return TokenizedCorpus(self.job.cache.fetch("tokens", key, write), policy.vocabulary)
