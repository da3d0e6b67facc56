"""Telling a Hugging Face model which languages to translate between."""

import re
from collections.abc import Iterable
from typing import Any

from hbfl.data.languages import find_language
from hbfl.runs.errors import UserError

_PROMPTED = {"t5", "mt5", "umt5", "longt5"}


def choose_tag(tags: Iterable[str], language: str, setting: str) -> str:
    """The model's own tag for `language`: de may be de_DE, deu_Latn or >>deu<<."""
    codes = {tag.strip("<>_"): tag for tag in tags}
    if exact := codes.get(language.strip("<>_")):
        return exact
    wanted = find_language(language)
    matches = [tag for code, tag in codes.items() if wanted and find_language(code) == wanted]
    if len(matches) != 1:
        examples = ", ".join(matches or list(codes.values())[:4])
        raise UserError(
            f"The model has {'several tags' if matches else 'no tag'} for the language "
            f"{language}: set {setting} to one of its own, such as {examples}."
        )
    return matches[0]


def language_tags(tokenizer: Any) -> list[str]:
    """The codes of a tokenizer that marks languages itself, as mBART, M2M100 and NLLB do."""
    if not hasattr(tokenizer, "set_tgt_lang_special_tokens"):
        return []
    if codes := getattr(tokenizer, "lang_code_to_id", None):
        return list(codes)
    return [tag for tag in tokenizer.all_special_tokens if re.fullmatch(r"[a-z]{3}_\w{4}", tag)]


def default_prompt(model_type: str, tokenizer: Any, source: str, target: str) -> str:
    """What precedes each source: T5's instruction, or a multilingual Marian's target tag."""
    if tags := getattr(tokenizer, "supported_language_codes", None):
        return choose_tag(tags, target, "policy.model.target_tag") + " "
    if model_type not in _PROMPTED:
        return ""
    return f"translate {_english_name(source)} to {_english_name(target)}: "


def _english_name(code: str) -> str:
    language = find_language(code)
    if language is None:
        raise UserError(f"{code} is not an ISO 639 language code: set policy.model.prompt.")
    name: str = getattr(language, "inverted_name", language.name)  # "Greek, Modern (1453-)"
    return re.split(r",| \(", name)[0]
