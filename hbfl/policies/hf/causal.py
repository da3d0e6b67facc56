"""Any Hugging Face decoder-only model as a policy: Llama, Mistral, Qwen, Gemma, SmolLM, GPT-2."""

import re
from collections.abc import Sequence
from typing import Any

import transformers
from jinja2 import TemplateError
from torch import Tensor

from hbfl.data.tokens import Memory, Predictions, Tokens
from hbfl.io import UserError
from hbfl.kernels.transformer import causal_runner, is_packed
from hbfl.models import hub
from hbfl.policies.base import Decoder, SearchRules
from hbfl.policies.hf.languages import language_name
from hbfl.policies.hf.policy import HfPolicy

SOURCE = "{source}"
_INSTRUCTION = (
    "Translate this {source_language} text into {target_language}. "
    "Answer with the translation alone.\n\n{source}"
)
_COMPLETION = (  # for a model without a chat template; ALMA's
    "Translate this from {source_language} to {target_language}:\n"
    "{source_language}: {source}\n{target_language}:"
)
_SEARCH = {"length_penalty", "early_stopping"}
_CLOSING = ["", *'.!?:)"\u201d\u3002', '."', "..."]
_LONGEST = 512  # tokens of a prompt, and of an answer
_PREAMBLE = re.compile(
    r"^(sure|certainly|of course|okay)\W+here|^(here is|here's|the|this is)\b.{0,40}\btranslat"
    r"|\btranslat(es|ed) (to|as|from)\b|\(note:|^\W*(\w+ )?(translation|explanation)\W*:",
    re.IGNORECASE,
)


class CausalPolicy(HfPolicy):
    """Its `prompt` is the whole text before an answer, chat template included, around {source}."""

    architecture = "hf-causal"
    auto_class = transformers.AutoModelForCausalLM
    model_classes = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    beam_size = 1

    def __init__(self, model: Any, tokenizer: Any, settings: dict[str, Any]) -> None:
        super().__init__(model, tokenizer, settings)
        self.chat, self.frame = settings["chat"], len(self.source_ids([""])[0])
        self.max_length = min(_LONGEST + self.frame, hub.max_positions(model, tokenizer) // 2)
        if self.max_length < self.frame + 10:
            raise UserError("policy.model.prompt leaves the model no room for a source.")

    @staticmethod
    def describe(
        model: Any,
        tokenizer: Any,
        source: str,
        target: str,
        prompt: str | None,
        generation: dict[str, Any],
    ) -> dict[str, Any]:
        """Its own generation settings are for chat: a repetition penalty would shun names."""
        if unknown := generation.keys() - _SEARCH:
            raise UserError(
                f"A decoder-only model takes no policy.model.generation.{min(unknown)}."
            )
        chat, own = bool(tokenizer.chat_template), model.generation_config
        prompt = _in_languages(prompt or (_INSTRUCTION if chat else _COMPLETION), source, target)
        ends = hub.end_tokens(model, tokenizer)
        stops = _turn_end(tokenizer) + ends if chat else ends + _line_ends(tokenizer)
        banned = {tokenizer.pad_token_id, tokenizer.get_added_vocab().get("<think>")}
        return {
            "prompt": _rendered(tokenizer, prompt),
            "chat": chat,
            "stops": list(dict.fromkeys(stops)),
            "banned": sorted(banned - {*stops, None}),
            "beam_size": own.num_beams,
            "generation": generation,
        }

    def search_rules(self) -> SearchRules:
        return SearchRules(**self.generation, renormalize=False, fills_beam=True)

    def encode_prompts(self, tokenizer: Any, texts: Sequence[str]) -> list[list[int]]:
        def encode(parts: list[str], **options: bool) -> Any:
            return tokenizer(parts, add_special_tokens=False, verbose=False, **options).input_ids

        ids = list(encode([self.prompt.replace(SOURCE, text) for text in texts]))
        special = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        marks = re.compile("|".join(map(re.escape, special)) or "$^")
        for row in (row for row, text in enumerate(texts) if marks.search(text)):
            head, tail = encode(self.prompt.split(SOURCE))  # a source cannot end its own turn
            ids[row] = head + encode([texts[row]], split_special_tokens=True)[0] + tail
        return ids

    def model_inputs(self, source: list[int], output: list[int]) -> dict[str, list[int]]:
        return {"input_ids": source + output}

    def target_ids(self, texts: Sequence[str]) -> list[list[int]]:
        """As they follow the prompt: with a space after a colon, and none after a line break.

        SentencePiece puts a space before any text, and other tokenizers never do.
        """
        if self.tokenizer.tokenize("a")[0] == "a":
            spaced = not self.chat and not self.prompt[-1].isspace()
            return super().target_ids([" " * spaced + text for text in texts])
        if not self.prompt.endswith("\n"):
            return super().target_ids(texts)
        (*line_break, _), *targets = super().target_ids(["\n" + text for text in ("", *texts)])
        return [ids[len(line_break) :] for ids in targets]

    def detokenize(self, ids: Sequence[Sequence[int]]) -> list[str]:
        if self.chat:
            return super().detokenize(ids)
        # The token that ends a line may hold its full stop too.
        texts = (self.tokenizer.decode(list(tokens), skip_special_tokens=True) for tokens in ids)
        return [text.partition("\n")[0].strip() for text in texts]

    def is_commentary(self, source: str, output: str) -> bool:
        more_lines = len(re.findall(r"\n+", output)) > source.count("\n")
        return more_lines or bool(_PREAMBLE.search(output))

    def shares_sources(self, length: int) -> bool:
        return is_packed(self.model, length)

    def encode(self, source: Tokens) -> Memory:
        return Memory(*source)

    def decoder(self, memory: Memory, width: int, steps: int) -> Decoder:
        runner = causal_runner(self.model, self.banned, memory.mask.shape[1] + steps)
        return runner.decoder(memory, width, steps)

    def logits(self, memory: Memory, rows: Tensor, target: Tokens) -> Predictions:
        runner = causal_runner(self.model, self.banned, memory.mask.shape[1] + target.ids.shape[1])
        return runner.logits(memory, rows, target)


def _in_languages(template: str, source: str, target: str) -> str:
    """A shell gives a line break as a backslash and an n."""
    for name, code in ("{source_language}", source), ("{target_language}", target):
        template = template.replace(name, language_name(code)) if name in template else template
    if template.count(SOURCE) != 1:
        raise UserError(f"policy.model.prompt must hold {SOURCE} once, where the source goes.")
    return template.replace("\\n", "\n")


def _chat(tokenizer: Any, turns: list[dict[str, str]], **options: bool) -> str:
    try:
        return str(tokenizer.apply_chat_template(turns, tokenize=False, **options))
    except TemplateError as error:
        raise UserError(f"The model's chat template takes no plain message: {error}") from error


def _rendered(tokenizer: Any, prompt: str) -> str:
    """Once, as some templates hold the day's date."""
    if not tokenizer.chat_template:
        starts = tokenizer("a").input_ids[0] == tokenizer.bos_token_id
        return f"{tokenizer.bos_token if starts else ''}{prompt}"
    turn = [{"role": "user", "content": prompt}]
    text = _chat(tokenizer, turn, add_generation_prompt=True, enable_thinking=False)
    return text + "\n</think>\n\n" * text.rstrip().endswith("<think>")  # some always open it


def _line_ends(tokenizer: Any) -> list[int]:
    """A line break, which some tokenizers join to the punctuation before it."""
    ends = [mark + "\n" * count for mark in _CLOSING for count in (1, 2)]
    last = [ids[-1] for ids in tokenizer(ends, add_special_tokens=False).input_ids]
    return [token for token in last if "\n" in tokenizer.decode([token])]


def _turn_end(tokenizer: Any) -> list[int]:
    """The token that closes the assistant's turn."""
    turns = [{"role": "user", "content": "a"}, {"role": "assistant", "content": SOURCE}]
    after = _chat(tokenizer, turns).rpartition(SOURCE)[2]
    ids = tokenizer(after, add_special_tokens=False).input_ids
    return [token for token in ids if token in tokenizer.added_tokens_decoder][:1]
