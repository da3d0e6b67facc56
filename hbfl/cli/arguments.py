"""Reading a command's words as people type them, where Hydra's grammar would want quotes."""

import re
from contextlib import suppress
from glob import escape
from pathlib import Path

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

_PLAIN = re.compile(r"[\w./:+@-]*", re.ASCII)
_WRITTEN = re.compile(r"output|hydra\.(run|sweep)\.dir|cache_dir")  # paths that need not exist


def for_hydra(words: list[str]) -> list[str]:
    # Hydra takes -m only before or after all overrides.
    flags = [word for word in words if word in ("-m", "--multirun")]
    sweeping = bool(flags) or any(word.startswith("+sweep=") for word in words)
    return flags + [_word(word, sweeping) for word in words if word not in flags]


def quoted(text: str) -> str:
    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()


def _word(word: str, sweeping: bool) -> str:
    key, equals, value = word.partition("=")
    if not equals or key.startswith("-") or _PLAIN.fullmatch(value) or value[0] in "'\"":
        return word
    if _exists(value) or (_WRITTEN.fullmatch(key) and "${" not in value):
        return f"{key}={quoted(value)}"
    try:
        OverridesParser.create().parse_override(word)
    except HydraException:
        if re.fullmatch(r"\[.*\]", value):
            return f"{key}=[{_each(value[1:-1])}]"
        return f"{key}={_each(value) if sweeping else quoted(value)}"
    return word


def _each(values: str) -> str:
    parts = (part.strip() for part in re.findall(r"""\s*(?:'[^']*'|"[^"]*"|[^,]+)""", values))
    return ",".join(p if _PLAIN.fullmatch(p) or p[0] in "'\"" else quoted(p) for p in parts)


def _exists(value: str) -> bool:
    """As a file, a folder or the prefix of a corpus."""
    with suppress(OSError, RuntimeError, ValueError):  # it may be no path at all
        path = Path(value).expanduser()
        return path.exists() or any(path.parent.glob(f"{escape(path.name)}.*"))
    return False
