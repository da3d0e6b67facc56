"""Any Hugging Face encoder-decoder as a policy: T5, Marian, mBART, M2M100, NLLB, T5Gemma."""

import importlib.util
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

import transformers
from rapidfuzz.distance import Postfix
from torch import Tensor
lazy import peft

from hbfl.data.tokens import Memory, Predictions, Tokens
from hbfl.io import UserError
from hbfl.kernels.linear import accelerate
from hbfl.kernels.transformer import runner
from hbfl.models import hub
from hbfl.models.checkpoint import ModelSpec
from hbfl.policies.base import Decoder, Policy, SearchRules
from hbfl.policies.hf.export import encode_sources, export
from hbfl.policies.hf.generation import generation_settings, search_rules
from hbfl.policies.hf.languages import check_pair, choose_tag, default_prompt, language_tags

DEFAULT_BEAM = 4  # for a model that names no width


class HfPolicy(Policy):
    """Decoding starts from a forced `prefix` (start token, language tag), which is never scored.

    Any of `stops` ends an output, and targets end in the first. With `chat`, the prompt and the
    source are a user's turn in the tokenizer's chat template.
    """

    architecture = "hf"
    banned: list[int]

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        prompt: str,
        chat: bool,
        source_tag: str | None,
        prefix: list[int],
        stops: list[int],
        banned: list[int],
        beam_size: int,
        generation: dict[str, Any],
    ) -> None:
        super().__init__()
        settings = {"prompt": prompt, "chat": chat, "source_tag": source_tag, "prefix": prefix}
        settings |= {"stops": stops, "banned": banned, "beam_size": beam_size}
        self.model, self.source_tag = model, source_tag
        self._set_tokenizer(tokenizer)
        self.spec = ModelSpec(settings | {"generation": generation}, hub.pack(model, tokenizer))
        self.prompt, self.chat, self.prefix, self.banned = prompt, chat, prefix, banned
        self.beam_size, self.generation = beam_size, generation
        self.eos, *self.other_stops = stops or [tokenizer.eos_token_id]
        accelerate(model)
        tables = model.get_input_embeddings(), model.get_output_embeddings()
        self.vocabulary = max(len(table.weight) for table in tables)
        self.max_length = hub.max_positions(model, tokenizer) - len(prefix)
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
        default_beam: int = DEFAULT_BEAM,
    ) -> Self:
        """Load `name` from the hub or a folder. Prompt and tags follow from the languages.

        `generation` overrides the model's own generation settings.
        """
        model, tokenizer = hub.load_pretrained(transformers.AutoModelForSeq2SeqLM, name)
        source, target = source_tag or source_lang, target_tag or target_lang
        check_pair(tokenizer, name, source, target)
        source_tag = target_tag = None
        if tags := language_tags(tokenizer):
            source_tag = choose_tag(tags, source, "policy.model.source_tag")
            target_tag = choose_tag(tags, target, "policy.model.target_tag")
            tokenizer.src_lang, tokenizer.tgt_lang = source_tag, target_tag
        if prompt is None:
            prompt = default_prompt(model.config.model_type, tokenizer, source, target)
        own, stops = model.generation_config, _stops(model, tokenizer)
        banned = {ids[0] for ids in own.bad_words_ids or [] if len(ids) == 1}
        # Padding is never a word, and M2M100 would not count it when numbering positions.
        banned |= {*(own.suppress_tokens or []), tokenizer.pad_token_id}
        policy = cls(
            model,
            tokenizer,
            prompt=prompt,
            chat=bool(tokenizer.chat_template),
            source_tag=source_tag,
            prefix=_prefix(model, tokenizer, tagged=bool(tags)),
            stops=stops,
            banned=sorted(banned - {*stops, None}),
            beam_size=own.num_beams or default_beam,
            generation=generation_settings(own, generation or {}),
        )
        policy.languages = [source_lang, target_lang]
        try:
            policy.search_rules()
        except (TypeError, ValueError) as error:
            raise UserError(f"The generation settings of {name} are not valid: {error}") from error
        return policy.eval()

    @classmethod
    def restore(cls, spec: ModelSpec, weights: dict[str, Tensor]) -> Self:
        classes = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        return cls(*hub.unpack(classes, spec.files, weights, "model."), **spec.settings)

    def export(self, folder: Path, width: int | None = None, sources: Sequence[str] = ()) -> None:
        """Write what `from_pretrained` loads, if `generate` translates `sources` as hbfl does."""
        export(self, folder, width or self.beam_size, sources)

    def lora(self, rank: int) -> AbstractContextManager[None]:
        if not importlib.util.find_spec("peft"):
            raise UserError("LoRA is an extra: install hbfl with pip install '.[lora]'.")
        return _adapters(self.model, rank)

    def __getstate__(self) -> dict[str, Any]:
        state: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        return state | {"tokenizer": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._set_tokenizer(hub.unpack_tokenizer(self.spec.files))

    def _set_tokenizer(self, tokenizer: Any) -> None:
        self.tokenizer = tokenizer
        if self.source_tag:
            tokenizer.src_lang = self.source_tag

    def search_rules(self) -> SearchRules:
        stops = [self.eos, *self.other_stops]
        return search_rules(self.generation, self.prefix, stops, self.device)

    def source_ids(self, texts: Sequence[str]) -> list[list[int]]:
        return encode_sources(self.tokenizer, [self.prompt + text for text in texts], self.chat)

    def target_ids(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self.tokenizer(text_target=list(texts), add_special_tokens=False, verbose=False)
        # Text may spell out a banned token, as system output with "<pad>" does.
        return [[t for t in ids if t not in self.banned] + [self.eos] for ids in encoded.input_ids]

    def detokenize(self, ids: Sequence[Sequence[int]]) -> list[str]:
        words = [tokens[:-1] if tokens and self.has_ended(tokens) else tokens for tokens in ids]
        return [self.tokenizer.decode(list(w), skip_special_tokens=True).strip() for w in words]

    def encode(self, source: Tokens) -> Memory:
        return runner(self.model, self.prefix, self.banned).encode(source)

    def decoder(self, memory: Memory, width: int, steps: int) -> Decoder:
        return runner(self.model, self.prefix, self.banned).decoder(memory, width, steps)

    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Predictions:
        return runner(self.model, self.prefix, self.banned).logits(memory, rows, target)


@contextmanager
def _adapters(model: Any, rank: int) -> Iterator[None]:
    trained = [weight for weight in model.parameters() if weight.requires_grad]
    config = peft.LoraConfig(r=rank, lora_alpha=4 * rank, target_modules="all-linear")
    adapted = peft.LoraModel(model, config, "default")
    try:
        yield
    finally:
        adapted.merge_and_unload()
        for weight in trained:
            weight.requires_grad_()


def _prefix(model: Any, tokenizer: Any, tagged: bool) -> list[int]:
    own = model.generation_config
    start = own.bos_token_id if own.decoder_start_token_id is None else own.decoder_start_token_id
    # An empty target shows the tokens that frame every target, a language tag among them.
    frame = [t for t in tokenizer(text_target="")["input_ids"] if t != tokenizer.eos_token_id]
    if tagged and type(tokenizer).__name__ in ("MBartTokenizer", "PLBartTokenizer"):
        return frame  # the first mBART starts with the tag itself
    if not tagged and own.forced_bos_token_id is not None:
        return [start, own.forced_bos_token_id]
    return [start, *(token for token in frame if token != start)]


def _stops(model: Any, tokenizer: Any) -> list[int]:
    """First comes the token that ends a turn, or else the tokenizer's EOS."""
    own = model.generation_config.eos_token_id
    stops = dict.fromkeys([tokenizer.eos_token_id, *(own if isinstance(own, list) else [own])])
    turn = encode_sources(tokenizer, ["a"], chat=True)[0] if tokenizer.chat_template else []
    return sorted((t for t in stops if t is not None), key=lambda token: token not in turn)
