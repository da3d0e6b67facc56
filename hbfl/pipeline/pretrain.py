"""The starting policy: a checkpoint, a pretrained model, or one pre-trained here."""

from pathlib import Path

from hbfl.data.corpus import ParallelFiles
from hbfl.data.pretraining import PretrainingDataModule, TokenizedCorpus
from hbfl.data.seen import SeenSources
from hbfl.io import UserError, digest_file
from hbfl.models import hub
from hbfl.pipeline.components import bind
from hbfl.pipeline.forecast import planned_steps
from hbfl.pipeline.job import Job
from hbfl.pipeline.stage import Ref, Stage, key_of
from hbfl.policies import GruPolicy, HfPolicy, Policy
from hbfl.policies.module import Seq2SeqModule
from hbfl.runs import Results, say
from hbfl.training.fit import CheckpointSelection

_VOCABULARY_PAIRS = 200_000  # more only slow BPE down


def starting_policy(job: Job) -> Ref[Policy]:
    return given_policy(job) or pretrain(job)


def given_policy(job: Job) -> Ref[Policy] | None:
    """The model that `policy.checkpoint` or `policy.name` names."""
    config, languages = job.settings.policy, job.inputs.languages
    build = bind(config.model, "policy.model")
    if path := config.checkpoint:
        policy = Ref(digest_file(path), lambda: Policy.load(path).to(job.device))
        policy.view.check_languages(languages)
        _check_group(job, policy.view, getattr(build.target, "__self__", None))
    elif build.wants("name"):
        if not config.name:
            raise UserError("policy.name must be set to a hub name or a folder.")
        # Weights that will be tuned must not be rounded to bf16 first.
        frozen = job.lora is not None and job.format >= 3

        def read() -> Policy:
            offered: dict[str, object] = {"name": config.name, "frozen": frozen}
            offered |= {"default_beam": 1} if job.format == 1 else {}
            model: Policy = build(**dict(job.settings.data) | offered)
            model.languages = list(languages)
            return model.to(job.device)

        recipe: dict[str, object] = {"model": config.model, "weights": hub.fingerprint(config.name)}
        recipe |= {"frozen": True} if frozen else {}
        policy = Ref(key_of({**recipe, "languages": languages, "greedy": job.format == 1}), read)
        if job.settings.dry_run and not hub.is_on_disk(config.name):
            return policy
    elif config.name:
        raise UserError("policy.name names a pretrained model, so it needs policy=hf.")
    else:
        return None
    job.leaks.inherit("policy", policy.view.seen)
    if isinstance(config.lora, int) and not isinstance(policy.view, HfPolicy):
        policy.view.use_lora(config.lora)  # refuses now what it would refuse later
    return policy


def pretrain(job: Job, start: Ref[Policy] | None = None, last: bool = False) -> Ref[Policy]:
    """Supervised training on `data.pretrain`, from `start` or else from scratch."""
    settings, config = job.settings, job.settings.pretrain
    if not start and isinstance(settings.policy.lora, int):
        raise UserError("policy.lora is for Hugging Face models.")
    if not (start or job.inputs.has_corpus("pretrain.train")):
        raise UserError(
            "There is no model to start from: set policy=hf with policy.name, or "
            "policy.checkpoint, or data.pretrain.train and .valid to train one."
        )
    stage = Stage(job, "pretrain", config, [start] if start else [], last)
    corpora = [job.pretraining_files(split) for split in ("train", "valid")]

    def untrained() -> Policy:
        stage.seed()
        build = bind(settings.policy.model, "policy.model")
        policy: Policy = build(corpus=corpora[0].sample(_VOCABULARY_PAIRS))
        policy.seen = SeenSources()
        return policy

    def train(folder: Path) -> tuple[Policy, Results]:
        say(f"Pre-training the policy on {corpora[0].size:,} sentence pairs")
        policy = start.load() if start else untrained()
        sizes = config.model_dump(include={"batch_tokens", "batch_size", "max_tokens"})
        sizes["max_tokens"] += policy.frame
        tokens = [_tokenized(job, corpus, policy) for corpus in corpora]
        data = PretrainingDataModule(*tokens, **sizes, seed=settings.seed)
        module = Seq2SeqModule(policy, stage.optimization(config.lr))
        result = stage.fit(policy, lambda: (module, data), CheckpointSelection(), folder)
        policy.languages = list(job.inputs.languages)
        for corpus in corpora:
            policy.seen |= SeenSources(corpus.hashes[corpus.kept])
        return policy, result._asdict()

    recipe: dict[str, object] = {"lora": job.lora} if start else {"model": settings.policy.model}
    recipe |= {"corpora": [corpus.digest for corpus in corpora], "languages": job.inputs.languages}

    def seconds() -> float:
        sources, size = corpora[0].sample(1000).sources, config.batch_size or 60
        return job.forecast.training(
            sources, planned_steps(stage.options, corpora[0].size / size), size
        )

    return stage.output(Policy, recipe, train, _show, seconds)


def _show(folder: Path, _: Results) -> None:
    say(f"Pre-trained policy: {folder / 'policy.ckpt'}")


def _check_group(job: Job, given: Policy, group: object) -> None:
    config = job.settings.policy
    if config.name:
        raise UserError("Give one starting model: policy.checkpoint or policy.name.")
    prompt, generation = config.model.get("prompt"), config.model.get("generation")
    if generation or prompt not in (None, getattr(given, "prompt", None)):
        raise UserError("policy.checkpoint has its own prompt and generation settings: drop yours.")
    kind = HfPolicy if isinstance(given, HfPolicy) else type(given)
    if {kind, group} == {GruPolicy, HfPolicy} and job.settings.stage != "baseline":
        raise UserError(
            f"policy.checkpoint holds a model for policy={'hf' if kind is HfPolicy else 'gru'}, "
            "which the rates of another would harm. Leave out policy=, and the checkpoint decides."
        )


def _tokenized(job: Job, corpus: ParallelFiles, policy: Policy) -> TokenizedCorpus:
    def write(folder: Path) -> None:
        tokenizers = policy.tokenize_sources, policy.tokenize_targets
        TokenizedCorpus.write(folder, policy.vocabulary, corpus, *tokenizers)

    key = {"corpus": corpus.digest, "tokenizer": policy.spec.digest()}
    return TokenizedCorpus(job.cache.fetch("tokens", key, write), policy.vocabulary)
