"""Any Hugging Face encoder-decoder as a policy: T5, Marian, mBART, M2M100, NLLB."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import transformers
from safetensors import SafetensorError
from torch import Tensor

from hbfl.data.batching import Tokens
from hbfl.modeling import hub
from hbfl.modeling.checkpoint import Blueprint
from hbfl.modeling.products import accelerate
from hbfl.policies.base import Decoder, Memory, Policy, Predictions
from hbfl.policies.languages import choose_tag, default_prompt, language_tags
from hbfl.policies.packed import FAMILIES, PackedTransformer
from hbfl.policies.plain import PlainTransformer
from hbfl.runs.errors import UserError
from hbfl.runs.files import atomic_folder


class HfPolicy(Policy):
    """Decoding starts from a forced `prefix` (start token, language tag), which is never scored.

    Tokens in `banned` have no probability, in sampling, scoring and search alike.
    """

    architecture = "hf"

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        prompt: str,
        source_tag: str | None,
        prefix: list[int],
        banned: list[int],
        beam_size: int,
    ) -> None:
        super().__init__()
        if source_tag:
            tokenizer.src_lang = source_tag
        tokens = {"prompt": prompt, "source_tag": source_tag, "prefix": prefix, "banned": banned}
        self.blueprint = Blueprint({**tokens, "beam_size": beam_size}, hub.pack(model, tokenizer))
        self.model, self.tokenizer = model, tokenizer
        self.prompt, self.prefix, self.banned, self.beam_size = prompt, prefix, banned, beam_size
        accelerate(model)
        self.eos = tokenizer.eos_token_id
        self.vocabulary = max(model.config.vocab_size, len(model.get_output_embeddings().weight))
        self.max_length = hub.max_positions(model, tokenizer) - len(prefix)

    @classmethod
    def pretrained(
        cls,
        name: str,
        source_lang: str,
        target_lang: str,
        prompt: str | None = None,
        source_tag: str | None = None,
        target_tag: str | None = None,
    ) -> Self:
        """Load `name` from the hub or a folder. Prompt and tags follow from the languages."""
        model, tokenizer = hub.load_pretrained(transformers.AutoModelForSeq2SeqLM, name)
        source, target = source_tag or source_lang, target_tag or target_lang
        source_tag = None
        if tags := language_tags(tokenizer):
            source_tag = choose_tag(tags, source, "policy.model.source_tag")
            tokenizer.src_lang = source_tag
            tokenizer.tgt_lang = choose_tag(tags, target, "policy.model.target_tag")
        if prompt is None:
            prompt = default_prompt(model.config.model_type, tokenizer, source, target)
        generation = model.generation_config
        # An empty target shows the family's frame. mBART's tag follows EOS, and starts decoding.
        frame = tokenizer(text_target="")["input_ids"]
        end = frame.index(tokenizer.eos_token_id)
        prefix = (frame[end + 1 :] or [generation.decoder_start_token_id]) + frame[:end]
        banned = {ids[0] for ids in generation.bad_words_ids or [] if len(ids) == 1}
        # Padding is never a word, and M2M100 would not count it when numbering positions.
        banned |= {tokenizer.pad_token_id} - {tokenizer.eos_token_id}
        return cls(
            model,
            tokenizer,
            prompt=prompt,
            source_tag=source_tag,
            prefix=prefix,
            banned=sorted(banned),
            beam_size=generation.num_beams or 1,
        ).eval()

    @classmethod
    def restore(cls, blueprint: Blueprint, weights: dict[str, Tensor]) -> Self:
        classes = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
        return cls(*hub.unpack(classes, blueprint.files, weights, "model."), **blueprint.settings)

    def export(self, folder: Path, beam_size: int | None = None) -> None:
        """Write what `from_pretrained` loads. Its `generate` then searches as hbfl does."""
        start, *forced = self.prefix
        generation = transformers.GenerationConfig(
            decoder_start_token_id=start,
            forced_bos_token_id=forced[0] if forced else None,
            eos_token_id=self.eos,
            pad_token_id=self.tokenizer.pad_token_id,
            suppress_tokens=self.banned,
            renormalize_logits=True,
            num_beams=beam_size or self.beam_size,
            max_length=self.max_length,
        )
        with atomic_folder(folder) as draft:
            try:
                for part in self.model, generation, self.tokenizer:
                    part.save_pretrained(draft)
            except SafetensorError as error:
                raise UserError(f"Cannot write {folder}: {error}") from error
            (draft / "prompt.txt").write_text(self.prompt, encoding="utf-8")

    def source_ids(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self.tokenizer([self.prompt + text for text in texts], verbose=False)
        return list(encoded["input_ids"])

    def target_ids(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self.tokenizer(text_target=list(texts), add_special_tokens=False, verbose=False)
        # Text may spell out a banned token, as system output with "<pad>" does.
        return [[t for t in ids if t not in self.banned] + [self.eos] for ids in encoded.input_ids]

    def detokenize(self, ids: Sequence[Sequence[int]]) -> list[str]:
        return [text.strip() for text in self.tokenizer.batch_decode(ids, skip_special_tokens=True)]

    def encode(self, source: Tokens) -> Memory:
        return self._transformer().encode(source)

    def decoder(self, memory: Memory, width: int, steps: int) -> Decoder:
        return self._transformer().decoder(memory, width, steps)

    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Predictions:
        return self._transformer().logits(memory, rows, target)

    def _transformer(self) -> PackedTransformer | PlainTransformer:
        packed = self.model.config.model_type in FAMILIES and not self.model.training
        kind = PackedTransformer if packed else PlainTransformer
        return kind(self.model, self.prefix, self.banned)
