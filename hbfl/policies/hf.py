"""Any Hugging Face encoder-decoder as a policy: T5, Marian, mBART, M2M100, NLLB."""

from collections.abc import Sequence
from typing import Any, Self

import torch
import transformers
from torch import Tensor

from hbfl.data.batching import Tokens
from hbfl.modeling import hub
from hbfl.modeling.checkpoint import Blueprint
from hbfl.policies.base import Memory, Policy, shift_right
from hbfl.policies.languages import choose_tag, default_prompt, language_tags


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
        self.eos = tokenizer.eos_token_id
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

    def source_ids(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self.tokenizer([self.prompt + text for text in texts], verbose=False)
        return list(encoded["input_ids"])

    def target_ids(self, texts: Sequence[str]) -> list[list[int]]:
        encoded = self.tokenizer(text_target=list(texts), add_special_tokens=False, verbose=False)
        return [[*ids, self.eos] for ids in encoded["input_ids"]]

    def detokenize(self, ids: Sequence[Sequence[int]]) -> list[str]:
        return [text.strip() for text in self.tokenizer.batch_decode(ids, skip_special_tokens=True)]

    def encode(self, source: Tokens) -> Memory:
        ids = source.ids.masked_fill(~source.mask, self.tokenizer.pad_token_id)
        encoded = self.model.get_encoder()(input_ids=ids, attention_mask=source.mask)
        return Memory(encoded.last_hidden_state, source.mask)

    def decoder(self, memory: Memory) -> "_HfDecoder":
        return _HfDecoder(self, memory)

    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Tensor:
        def real_tokens_only(_: Any, inputs: tuple[Tensor]) -> Tensor:
            return inputs[0][:, len(self.prefix) - 1 :][target.mask]

        # Families scale and shift their logits differently, so the model's own forward runs,
        # and a hook keeps padding out of its largest matrix product.
        with self.model.get_output_embeddings().register_forward_pre_hook(real_tokens_only):
            chosen = Memory(memory.states[rows], memory.mask[rows])
            return self._decode(chosen, shift_right(target, self.prefix), use_cache=False)[0]

    def _decode(self, memory: Memory, ids: Tensor, **options: Any) -> tuple[Tensor, Any]:
        output = self.model(
            encoder_outputs=(memory.states,),
            attention_mask=memory.mask,
            decoder_input_ids=ids,
            **options,
        )
        if self.banned:
            output.logits[..., self.banned] = -torch.inf
        return output.logits, output.cache


class _HfDecoder:
    def __init__(self, policy: HfPolicy, memory: Memory) -> None:
        self.policy, self.memory = policy, memory
        self.origin = torch.arange(len(memory.mask), device=memory.mask.device)
        self.cache: Any = None

    def step(self, previous: Tensor | None) -> Tensor:
        if previous is None:
            ids = self.origin.new_tensor(self.policy.prefix).expand(len(self.origin), -1)
        else:
            ids = previous[:, None]
        logits, self.cache = self.policy._decode(self.memory, ids, cache=self.cache, use_cache=True)
        return logits[:, -1]

    def select(self, rows: Tensor) -> None:
        self.cache.self_attention_cache.reorder_cache(rows)
        if not torch.equal(self.origin[rows], self.origin):  # beams mostly keep their source
            self.origin = self.origin[rows]
            self.memory = Memory(self.memory.states[rows], self.memory.mask[rows])
            self.cache.cross_attention_cache.reorder_cache(rows)
