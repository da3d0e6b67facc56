"""Telling a Hugging Face model which languages to translate between."""

import re
from collections.abc import Iterable
from typing import Any

from hbfl.data.languages import english_name, parse_language, same_languages
from hbfl.io import UserError

_PROMPTED = ("t5", "mt5", "umt5", "longt5")  # and whatever starts so, as t5gemma does
_MADLAD_TAG = re.compile(r"<2[a-z]{2,3}([-_]\w+)*>")


def choose_tag(tags: Iterable[str], language: str, setting: str) -> str:
    """The model's own tag for `language`: de may be de_DE, deu_Latn, >>deu<< or <2de>."""
    codes = {_code(tag): tag for tag in tags}
    if exact := codes.get(_code(language)):
        return exact
    wanted = parse_language(language)
    fits: dict[str, tuple[bool, ...]] = {}
    for code, tag in codes.items():
        if wanted and (own := parse_language(code)) and own.language == wanted.language:
            script = own.maximize().script == wanted.maximize().script
            fits[tag] = script, own.territory == wanted.territory, not own.territory
    matches = [tag for tag, fit in fits.items() if fit == max(fits.values())]
    # A script that was asked for by name is not to be had from a tag that names another.
    if wanted and wanted.script and matches and not fits[matches[0]][0] and "_" in matches[0]:
        matches = []
    if len(matches) != 1:
        examples = ", ".join(fits or list(codes.values())[:4])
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
    # Those of a model that was extended to a new language are not all special tokens.
    return [tag for tag in tokenizer.get_added_vocab() if re.fullmatch(r"[a-z]{3}_\w{4}", tag)]


def check_pair(tokenizer: Any, name: str, source: str, target: str) -> None:
    """Refuse an opus-mt model of another pair. One for a group of languages takes any."""
    own = [str(getattr(tokenizer, f"{side}_lang", None)) for side in ("source", "target")]
    for code, given in zip(own, (source, target), strict=True):
        if english_name(code) and english_name(given) and not same_languages([code], [given]):
            raise UserError(
                f"{name} translates {own[0]} to {own[1]}, not {source} to {target}. If it has been "
                f"retrained for your pair, add policy.model.source_tag={own[0]} "
                f"policy.model.target_tag={own[1]}."
            )


def default_prompt(model_type: str, tokenizer: Any, source: str, target: str) -> str:
    """What precedes each source: the target tag of Marian or MADLAD-400, or an instruction."""
    tags = getattr(tokenizer, "supported_language_codes", None)
    if model_type == "t5":
        tags = list(filter(_MADLAD_TAG.fullmatch, tokenizer.get_vocab()))
    if tags:
        return choose_tag(tags, target, "policy.model.target_tag") + " "
    if not model_type.startswith(_PROMPTED):
        return ""
    task = f"{language_name(source)} to {language_name(target)}"
    if tokenizer.chat_template:
        return f"Translate from {task}. Answer with the translation alone.\n\n"
    return f"translate {task}: "


def _code(tag: str) -> str:
    return tag.removeprefix("<2").strip("<>_")


def language_name(code: str) -> str:
    if not (name := english_name(code)):
        raise UserError(f"{code} is not an ISO 639 language code: set policy.model.prompt.")
    return name
