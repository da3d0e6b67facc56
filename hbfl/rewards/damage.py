"""Synthetic negatives, in any language: translations damaged in the ways that RL drifts into."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from random import Random
from typing import NamedTuple

import pandas as pd

# A number or a placeholder.
LITERAL = re.compile(r"\d+|\{\w*\}|%[sdf]\b")


class _Case(NamedTuple):
    """Texts as pieces that join without a separator: words, or characters if it has no spaces."""

    words: list[str]
    source: list[str]
    other: list[str]  # the translation of another sentence
    severity: float  # from 0 to 1; even 0 harms one word
    random: Random

    def count(self, parts: int) -> int:
        """How many words to harm: at full severity, one in `parts`."""
        return max(1, int(self.severity * len(self.words) / parts))

    def around_span(self, parts: int) -> tuple[list[str], list[str], list[str]]:
        """The words before, in and after a span to harm."""
        length = self.count(parts)
        start = self.random.randint(0, len(self.words) - length)
        return self.words[:start], self.words[start : start + length], self.words[start + length :]


def _in_span(parts: int, change: Callable[[_Case, list[str]], list[str]]) -> _Damage:
    def apply(case: _Case) -> list[str]:
        before, span, after = case.around_span(parts)
        return before + change(case, span) + after

    return apply


def _garble(case: _Case, span: list[str]) -> list[str]:
    characters = list("".join(span))
    return [*case.random.sample(characters[:-1], len(characters) - 1), characters[-1]]


def _half_translated(case: _Case) -> list[str]:
    left = case.count(2)
    return case.words[:-left] + case.source[-max(1, left * len(case.source) // len(case.words)) :]


def _number_changed(case: _Case) -> list[str]:
    def change(token: re.Match[str]) -> str:
        return str(int(token[0][:15]) + case.random.randint(1, 9)) if token[0].isdigit() else "{_}"

    return [LITERAL.sub(change, "".join(case.words), count=1)]


_Damage = Callable[[_Case], list[str]]

TRAINED: dict[str, _Damage] = {
    "repeated": _in_span(3, lambda case, span: span * case.random.randint(2, 4)),
    "dropped": _in_span(3, lambda case, span: []),
    "replaced": _in_span(3, lambda case, span: case.other[-len(span) - 1 : -1]),
    "shuffled": _in_span(1, lambda case, span: case.random.sample(span, len(span))),
    "cut": lambda case: case.words[: -case.count(2)],
    "padded": lambda case: case.words + case.other[: case.count(2)],
    "untranslated": lambda case: case.source,
    "half_translated": _half_translated,
    "number_changed": _number_changed,
    "unrelated": lambda case: case.other,
    "empty": lambda case: [],
}
# Training never sees these, so they show whether its lesson carries over to new faults.
UNSEEN: dict[str, _Damage] = {
    "echoed": lambda case: case.source + case.words,
    "doubled": lambda case: case.words * 2,
    "stuttered": lambda case: case.words + case.words[-1:] * 3,
    "rotated": lambda case: case.words[case.count(2) :] + case.words[: case.count(2)],
    "garbled": _in_span(3, _garble),
}
KINDS = TRAINED | UNSEEN


def damage_cases(texts: pd.DataFrame, n: int, seed: int, training: bool = False) -> pd.DataFrame:
    """Up to `n` pairs of each `kind`, of which `translation_b` is the damaged side.

    Each source gives one of its texts. For `training`, only trained kinds, at random severities.
    """
    texts = texts[texts["text"] != ""].sample(frac=1, random_state=seed).drop_duplicates("source")
    sources, intact, random = texts["source"].tolist(), texts["text"].tolist(), Random(seed)

    def cases(kind: str) -> Iterator[tuple[str, ...]]:
        for row, (source, text) in enumerate(zip(sources, intact, strict=True)):
            words, given, other = map(_pieces, (text, source, intact[row - 1]))
            case = _Case(words, given, other, random.random() if training else 1.0, random)
            if words and (worse := "".join(KINDS[kind](case)).strip()) != "".join(words).strip():
                yield source, text, worse, kind

    rows = [row for kind in (TRAINED if training else KINDS) for row in islice(cases(kind), n)]
    return pd.DataFrame(rows, columns=["source", "translation_a", "translation_b", "kind"])


def _pieces(text: str) -> list[str]:
    words = text.split()
    return [f"{word} " for word in words] if len(words) > 1 else list(text.strip())
