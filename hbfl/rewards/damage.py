"""Synthetic, known-worse translations, in any language. They are what RL drifts into."""

import re
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import NamedTuple

_TOKEN = re.compile(r"\d+|\{\w*\}|%\w")  # a number or a placeholder


class _Case(NamedTuple):
    """Texts as pieces that join without a separator: words, or characters if it has no spaces."""

    words: list[str]
    source: list[str]
    other: list[str]  # the translation of another sentence
    random: Random

    def span(self) -> tuple[int, int]:
        """A third of the words, somewhere."""
        length = max(1, len(self.words) // 3)
        start = self.random.randint(0, len(self.words) - length)
        return start, start + length


def _repeated(case: _Case) -> list[str]:
    start, end = case.span()
    return case.words[:end] + case.words[start:end] * case.random.randint(1, 3) + case.words[end:]


def _dropped(case: _Case) -> list[str]:
    start, end = case.span()
    return case.words[:start] + case.words[end:]


def _number_changed(case: _Case) -> list[str]:
    def change(token: re.Match[str]) -> str:
        return str(int(token[0][:15]) + case.random.randint(1, 9)) if token[0].isdigit() else "{_}"

    return [_TOKEN.sub(change, "".join(case.words), count=1)]


KINDS: dict[str, Callable[[_Case], list[str]]] = {
    "repeated": _repeated,
    "cut": lambda case: case.words[: len(case.words) // 2],
    "dropped": _dropped,
    "padded": lambda case: case.words + case.other[: len(case.words) // 2],
    "untranslated": lambda case: case.source,
    "half_translated": lambda case: (
        case.words[: len(case.words) // 2] + case.source[len(case.source) // 2 :]
    ),
    "shuffled": lambda case: case.random.sample(case.words, len(case.words)),
    "number_changed": _number_changed,
    "unrelated": lambda case: case.other,
    "empty": lambda case: [],
}


class Damaged(NamedTuple):
    row: int
    kind: str
    text: str


def damage(sources: Sequence[str], translations: Sequence[str], seed: int) -> Iterator[Damaged]:
    """Each kind of damage to each translation that it changes. Sources must be distinct."""
    random = Random(seed)
    for row, (source, text) in enumerate(zip(sources, translations, strict=True)):
        case = _Case(_pieces(text), _pieces(source), _pieces(translations[row - 1]), random)
        if not case.words:
            continue
        for kind, apply in KINDS.items():
            if (worse := "".join(apply(case)).strip()) != "".join(case.words).strip():
                yield Damaged(row, kind, worse)


def _pieces(text: str) -> list[str]:
    words = text.split()
    return [f"{word} " for word in words] if len(words) > 1 else list(text.strip())
