"""What all Hugging Face policies share: loading, tokenizers, LoRA and the export."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from rapidfuzz.distance import Postfix
from torch import Tensor

from hbfl.io import UserError
from hbfl.io.writing import atomic_folder
from hbfl.kernels.linear import accelerate
from hbfl.kernels.recompute import MICRO_BATCH_TOKENS
from hbfl.models import hub
from hbfl.models.checkpoint import ModelSpec
from hbfl.policies.base import Policy
from hbfl.policies.hf import lora
from hbfl.policies.hf.export import export

LARGE = 800_000_000  # weights; above this, LoRA on frozen bf16 weights is the default
DEFAULT_RANK = 16


class HfPolicy(Policy):
    """Any of `stops` ends an output, and targets end in the first.

    `base` names the pretrained model, for as long as the weights outside adapters are its own.
    """

    auto_class: ClassVar[Any]
    model_classes: ClassVar[Any]  # by config class
    kinds: ClassVar[dict[Any, type[HfPolicy]]] = {}  # by auto class
    banned: list[int]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.kinds.setdefault(cls.auto_class, cls)

    def __init__(self, model: Any, tokenizer: Any, settings: dict[str, Any]) -> None:
        super().__init__()
        self.model, self.spec = model, ModelSpec(settings, hub.pack(model, tokenizer))
        self._set_tokenizer(tokenizer)
        self.prompt, self.banned = settings["prompt"], settings["banned"]
        self.beam_size, self.generation = settings["beam_size"], settings["generation"]
        self.eos, *self.other_stops = settings["stops"] or [tokenizer.eos_token_id]
        accelerate(model)
        tables = model.get_input_embeddings(), model.get_output_embeddings()
        self.vocabulary = max(len(table.weight) for table in tables)
        self.source_tail = max(2, Postfix.similarity(*self.source_ids(["a", "1"])))

    @classmethod
    def pretrained(
        cls,
        name: str,
        source_lang: str,
        target_lang: str,
        prompt: str | None = None,
        source_tag: str | None = None,
        target_tag: str | None = None,
        generation: dict[str, Any] | None = None,
        default_beam: int | None = None,
        frozen: bool = True,
    ) -> HfPolicy:
        """Load `name` from the hub or a folder. Prompt and tags follow from the languages.

        `generation` overrides the model's own generation settings. A large model whose weights
        stay `frozen` is loaded in bf16.
        """
        auto_class = hub.translator_class(name)
        large = frozen and hub.describe(auto_class, name).weights > LARGE
        model, tokenizer = hub.load_pretrained(auto_class, name, bf16=large)
        kind, languages = (
            cls.kinds[auto_class],
            (source_tag or source_lang, target_tag or target_lang),
        )
        settings = kind.describe(model, tokenizer, *languages, prompt, generation or {})
        settings["beam_size"] = settings["beam_size"] or default_beam or kind.beam_size
        policy = kind(model, tokenizer, settings | {"base": name})
        policy.languages = [source_lang, target_lang]
        try:
            policy.search_rules()
        except (TypeError, ValueError) as error:
            raise UserError(f"The generation settings of {name} are not valid: {error}") from error
        return policy.eval()

    @staticmethod
    @abstractmethod
    def describe(
        model: Any,
        tokenizer: Any,
        source: str,
        target: str,
        prompt: str | None,
        generation: dict[str, Any],
    ) -> dict[str, Any]:
        """The settings with which a pretrained model translates between two languages."""

    @classmethod
    def restore(cls, spec: ModelSpec, weights: dict[str, Tensor]) -> Self:
        parts = hub.unpack(cls.model_classes, spec.files, lora.base_weights(weights), "model.")
        policy = cls(*parts, spec.settings)
        policy.spec = (
            spec  # packed anew, its files would differ in trifles, and so would its digest
        )
        if rank := lora.rank_of(weights):
            lora.attach(policy.model, rank)
            policy.load_state_dict(lora.adapter_weights(weights), strict=False)
        return policy

    def use_lora(self, rank: int | Literal["auto"] | None) -> None:
        """`auto` goes on with any adapters, and gives a large model new ones."""
        present, large = lora.rank_of(self.state_dict()), self.model.num_parameters() > LARGE
        if rank == "auto":
            rank = present or (DEFAULT_RANK if large else None)
        if not rank or present not in (None, rank):
            self.spec = self.spec._replace(settings=self.spec.settings | {"base": None})
            self.model.float()
            if present:
                lora.merge(self.model)
            hub.freeze_sinusoids(self.model.requires_grad_())
        if rank and present != rank:
            lora.attach(self.model, rank)
        if large and not self.micro_batch_tokens:
            self.micro_batch_tokens = MICRO_BATCH_TOKENS.get(self.device.type, 1000) // 3

    def adapter_weights(self) -> dict[str, Tensor]:
        return lora.adapter_weights(self.state_dict())

    def export(self, folder: Path, width: int | None = None, sources: Sequence[str] = ()) -> None:
        """Write what `from_pretrained` loads, if `generate` translates `sources` as hbfl does."""
        export(self, folder, width or self.beam_size, sources)

    def export_adapter(self, folder: Path) -> None:
        if self.adapter_weights() and (base := self.spec.settings.get("base")):
            with atomic_folder(folder) as draft:
                lora.export(self.model, base, draft)

    @abstractmethod
    def encode_prompts(self, tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
        """`source_ids` with any copy of the tokenizer."""

    @abstractmethod
    def model_inputs(self, source: list[int], output: list[int]) -> dict[str, list[int]]:
        """The arguments of the model's `forward` that hold a source and its output so far."""

    def source_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return self.encode_prompts(self.tokenizer, texts)

    def target_ids(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self.tokenizer(text_target=list(texts), add_special_tokens=False, verbose=False)
        # Text may spell out a banned token, as system output with "<pad>" does.
        return [[t for t in ids if t not in self.banned] + [self.eos] for ids in encoded.input_ids]

    def detokenize(self, ids: Sequence[Sequence[int]]) -> list[str]:
        words = [tokens[:-1] if tokens and self.has_ended(tokens) else tokens for tokens in ids]
        return [self.tokenizer.decode(list(w), skip_special_tokens=True).strip() for w in words]

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        return state | {"tokenizer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._set_tokenizer(hub.unpack_tokenizer(self.spec.files))

    def _set_tokenizer(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        if tag := self.spec.settings.get("source_tag"):
            tokenizer.src_lang = tag
