"""Any Hugging Face encoder-decoder as a policy: T5, Marian, mBART, M2M100, NLLB, T5Gemma."""

from collections.abc import Sequence
from typing import Any

import transformers
from torch import Tensor

from hbfl.data.tokens import Memory, Predictions, Tokens
from hbfl.kernels.transformer import runner
from hbfl.models import hub
from hbfl.policies.base import Decoder, SearchRules
from hbfl.policies.hf.generation import generation_settings, search_rules
from hbfl.policies.hf.languages import check_pair, choose_tag, default_prompt, language_tags
from hbfl.policies.hf.policy import HfPolicy


class Seq2SeqPolicy(HfPolicy):
    """Decoding starts from a forced `prefix` (start token, language tag), which is never scored.

    With `chat`, the prompt and the source are a user's turn in the tokenizer's chat template.
    """

    architecture = "hf"
    auto_class = transformers.AutoModelForSeq2SeqLM
    model_classes = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
    beam_size = 4  # for a model that names no width

    def __init__(self, model: Any, tokenizer: Any, settings: dict[str, Any]) -> None:
        self.chat, self.prefix = settings["chat"], settings["prefix"]
        super().__init__(model, tokenizer, settings)
        self.max_length = hub.max_positions(model, tokenizer) - len(self.prefix)

    @staticmethod
    def describe(
        model: Any,
        tokenizer: Any,
        source: str,
        target: str,
        prompt: str | None,
        generation: dict[str, Any],
    ) -> dict[str, Any]:
        check_pair(tokenizer, model.name_or_path, source, target)
        source_tag = None
        if tags := language_tags(tokenizer):
            tokenizer.src_lang = source_tag = choose_tag(tags, source, "policy.model.source_tag")
            tokenizer.tgt_lang = choose_tag(tags, target, "policy.model.target_tag")
        if prompt is None:
            prompt = default_prompt(model.config.model_type, tokenizer, source, target)
        own, stops = model.generation_config, _stops(model, tokenizer)
        banned = {ids[0] for ids in own.bad_words_ids or [] if len(ids) == 1}
        # Padding is never a word, and M2M100 would not count it when numbering positions.
        banned |= {*(own.suppress_tokens or []), tokenizer.pad_token_id}
        return {
            "prompt": prompt,
            "chat": bool(tokenizer.chat_template),
            "source_tag": source_tag,
            "prefix": _prefix(model, tokenizer, tagged=bool(tags)),
            "stops": stops,
            "banned": sorted(banned - {*stops, None}),
            "beam_size": own.num_beams,
            "generation": generation_settings(own, generation),
        }

    def search_rules(self) -> SearchRules:
        return search_rules(
            self.generation, self.prefix, [self.eos, *self.other_stops], self.device
        )

    def encode_prompts(self, tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
        return _encode(tokenizer, [self.prompt + text for text in texts], self.chat)

    def model_inputs(self, source: list[int], output: list[int]) -> dict[str, list[int]]:
        return {"input_ids": source, "decoder_input_ids": self.prefix + output}

    def encode(self, source: Tokens) -> Memory:
        return runner(self.model, self.prefix, self.banned).encode(source)

    def decoder(self, memory: Memory, width: int, steps: int) -> Decoder:
        return runner(self.model, self.prefix, self.banned).decoder(memory, width, steps)

    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Predictions:
        return runner(self.model, self.prefix, self.banned).logits(memory, rows, target)


def _encode(tokenizer: Any, texts: Sequence[str], chat: bool) -> list[list[int]]:
    if chat:
        turns = [[{"role": "user", "content": text}] for text in texts]
        return list(tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"])
    return list(tokenizer(list(texts), verbose=False)["input_ids"])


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
    turn = _encode(tokenizer, ["a"], chat=True)[0] if tokenizer.chat_template else []
    return sorted(hub.end_tokens(model, tokenizer), key=lambda token: token not in turn)
