"""How to read rating files, and the refusal that says which options would read one."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from hbfl.feedback.names import Check
from hbfl.io import UserError

ALL = "all"  # for `raters` and `items`: every column that holds answers
Changes = Mapping[str, Any]  # to `ReadOptions`; those to a mapping add to it
_BARE = re.compile(r"(?!(true|false|null|nan|inf)$)([a-z_/][\w./+-]*|[1-9]\d*|0)", re.A | re.I)


class MqmWeights(NamedTuple):
    """Penalties per error, by default those of Freitag et al. (2021) as WMT applies them."""

    critical: float = 5
    major: float = 5
    minor: float = 1
    minor_punctuation: float = 0.1
    non_translation: float = 25


@dataclass(frozen=True)
class ReadOptions:
    """Each field but `skip_checks` is the setting of that name under `ratings`."""

    columns: Mapping[str, str] = field(default_factory=dict)
    texts: Sequence[Path] = ()
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    labels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    raters: Sequence[str] = ()
    items: Sequence[str] = ()
    level: str = "interval"
    higher_is_better: bool = True
    mqm: MqmWeights = field(default_factory=MqmWeights)
    skip_checks: Collection[Check] = ()

    def changed(self, changes: Changes) -> ReadOptions:
        return replace(self, **merged({name: getattr(self, name) for name in changes}, changes))


class Unreadable(UserError):
    """A file that other options would read. The message ends with them, as overrides."""

    def __init__(self, problem: str, changes: Changes | None = None, aside: str = "") -> None:
        self.problem, self.changes, self.aside = problem, changes or {}, aside
        words = " ".join(_overrides(self.changes))
        remedy = words and f"To read it, add: {words}"
        super().__init__(" ".join(filter(None, [problem, aside, remedy])))

    def __reduce__(self) -> tuple[Any, ...]:
        return Unreadable, (self.problem, self.changes, self.aside)


def merged(first: Changes, second: Changes) -> dict[str, Any]:
    return dict(first) | {
        name: {**first.get(name, {}), **value} if isinstance(value, Mapping) else value
        for name, value in second.items()
    }


def _overrides(changes: Changes, prefix: str = "ratings") -> Iterator[str]:
    for name, value in changes.items():
        if isinstance(value, Mapping):
            yield from _overrides(value, f"{'+' * (name == 'where')}{prefix}.{name}")
            continue
        if isinstance(value, bool):
            yield f"{prefix}.{name}={str(value).lower()}"
            continue
        values = [_quoted(str(part)) for part in ([value] if isinstance(value, str) else value)]
        word = f"{prefix}.{name}=" + (f"[{','.join(values)}]" if values[1:] else values[0])
        plain = shlex.quote(word) == word or re.search(r'["$`!\\]', word)
        yield shlex.quote(word) if plain else f'"{word}"'


def _quoted(text: str) -> str:
    """For Hydra, which would take some text for a number, a list or an interpolation."""
    if _BARE.fullmatch(text):
        return text
    escaped = re.sub(r"(\\*)('|$)", lambda m: m[1] * 2 + "\\'" * bool(m[2]), text)
    return "'" + escaped.replace("${", "\\${") + "'"
