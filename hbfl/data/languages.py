"""Languages: as users and models write their codes, and as texts show them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from random import Random

import langcodes
import pycountry
import regex
lazy import py3langid

from hbfl.io import UserError

# Codes of OPUS and NLLB that the standard does not map to what users write.
_ALIASES = {"pob": "pt-BR", "jap": "ja", "pbt": "ps", "quy": "qu", "nob": "no", "nb": "no"}
_UNSPACED_SCRIPTS = {"Hans", "Hant", "Hani", "Jpan", "Thai", "Laoo", "Khmr", "Mymr", "Tibt", "Yiii"}
_UNSPACED_SCRIPTS |= {"Lana", "Tale", "Talu", "Tavt", "Java", "Bali"}
_KANA, _HAN = regex.compile(r"[\p{Hiragana}\p{Katakana}]"), regex.compile(r"\p{Han}")
_OTHER_UNSPACED = regex.compile(r"[\p{Line_Break=SA}\p{Tibetan}\p{Yi}\p{Javanese}\p{Balinese}]")
_HANGUL, _LETTER = regex.compile(r"\p{Hangul}"), regex.compile(r"[\p{L}\p{M}]")
_SAMPLE, _LEAST_TEXTS, _LEAST_CHARACTERS, _MAJORITY = 100, 3, 20, 0.8


def parse_language(code: str) -> langcodes.Language | None:
    """For a code like de, deu, pt-BR, deu_Latn or en_XX. Standard Arabic, arb, is ar."""
    base, *rest = re.split("[-_]", code.lower())
    try:
        tag = "-".join([_ALIASES.get(base, base), *(part for part in rest if part != "xx")])
        language = langcodes.Language.get(tag).prefer_macrolanguage()
    except ValueError:
        return None
    return language if language.language and language.is_valid() else None


def base_language(code: str) -> str:
    """The language without its region or script, or the code itself if it names none."""
    language = parse_language(code)
    return str(language.language) if language else code


def same_languages(a: Sequence[str], b: Sequence[str]) -> bool:
    return list(map(base_language, a)) == list(map(base_language, b))


def english_name(code: str) -> str | None:
    """None for a code of no single language, such as OPUS's mul or gem."""
    base = base_language(code)
    entry = pycountry.languages.get(**{"alpha_2" if len(base) == 2 else "alpha_3": base})
    if entry is None or entry.scope == "S":
        return None
    return re.split(r",| \(", getattr(entry, "inverted_name", entry.name))[0]  # "Greek, Modern"


def script_of(code: str) -> str | None:
    language = parse_language(code)
    return language.maximize().script if language else None


def is_unspaced(code: str) -> bool:
    return script_of(code) in _UNSPACED_SCRIPTS


def as_written(code: str, texts: Iterable[str]) -> str:
    """The language by which to split `texts` into words: `code`, unless their script says more."""
    if is_unspaced(code):
        return code
    text = " ".join(text[:200] for text in _sample(texts))
    counts = {"ja": _KANA, "zh": _HAN, "th": _OTHER_UNSPACED, "ko": _HANGUL}
    found = {name: len(script.findall(text)) for name, script in counts.items()}
    if 4 * sum(found.values()) <= len(_LETTER.findall(text)):  # one such letter is worth several
        return code
    return "ja" if 10 * found["ja"] > sum(found.values()) else max(found, key=found.__getitem__)


def identify(texts: Iterable[str]) -> str | None:
    """The language of nearly all the texts that are long enough to tell, if there is one."""
    sample = _sample(text for text in texts if len(text) >= _LEAST_CHARACTERS)
    if len(sample) < _LEAST_TEXTS:
        return None
    votes = Counter(py3langid.classify(text[:500])[0] for text in sample)
    ((language, count),) = votes.most_common(1)
    return base_language(language) if count >= _MAJORITY * len(sample) else None


def check_side(texts: Iterable[str], own: str, other: str, what: str, remedy: str) -> None:
    """Refuse texts that should be in the language `own`, but are in the pair's `other` one."""
    if base_language(own) == base_language(other) or identify(texts) != base_language(other):
        return
    # A language that the identifier does not know, such as a dialect, passes for its neighbour.
    if base_language(own) in {base_language(code) for code, _ in py3langid.rank("text")}:
        raise UserError(
            f"{what} should be in {own}, but are in {other}. {remedy} "
            "If all is as you meant it, add skip_checks=language."
        )


def _sample(texts: Iterable[str]) -> list[str]:
    distinct = list(dict.fromkeys(texts))
    return Random(0).sample(distinct, min(len(distinct), _SAMPLE))
