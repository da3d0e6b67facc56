"""Simulated systems that make mistakes, and simulated raters who judge them."""

from random import Random
from typing import NamedTuple

import pandas as pd

from hbfl.data.demo.language import Sentence, spell

_SLIP_RATE = 0.05  # per word
_TIE_MARGIN = 0.3  # a smaller perceived gap is a tie


class Output(NamedTuple):
    text: str
    quality: float  # on the five-point scale, as a perfect rater would give it


class Pair(NamedTuple):
    sentence: Sentence
    outputs: tuple[Output, Output]


class Rater(NamedTuple):
    name: str
    bias: float
    noise: float
    attention: float  # the share of items that the rater really reads

    def perceive(self, quality: float, random: Random) -> float:
        if random.random() > self.attention:
            return random.uniform(0.5, 5.5)
        return random.gauss(quality + self.bias, self.noise)


def faulty_output(sentence: Sentence, random: Random) -> Output:
    """Each ambiguous word is a coin toss, and any word may be dropped, doubled or left German."""
    words, errors = [], 0
    for word in sentence.words:
        choice = [random.choice([word.english, word.other_sense])]
        if random.random() < _SLIP_RATE:
            choice = random.choice([[], choice * 2, [word.german]])
        words += choice
        errors += choice != [word.english]
    return Output(spell(words), max(1.0, 4.8 - errors))


def make_pair(sentence: Sentence, random: Random) -> Pair:
    """Two different outputs for one sentence."""
    first = second = faulty_output(sentence, random)
    while second.text == first.text:
        second = faulty_output(sentence, random)
    return Pair(sentence, (first, second))


def make_raters(count: int, careless: int, random: Random) -> list[Rater]:
    """The last `careless` raters mostly guess, and are named for it."""
    return [
        Rater(f"simulated-{i + 1:02}", random.gauss(0, 0.6), random.uniform(0.5, 1.0), 1.0)
        if i < count - careless
        else Rater(f"simulated-{i + 1:02}-careless", random.gauss(0, 0.6), 1.0, 0.25)
        for i in range(count)
    ]


def _session(pairs: list[Pair], random: Random) -> list[Pair]:
    """All pairs in a rater's own order, then the first quarter of them again, as in the paper."""
    repeats = pairs[: len(pairs) // 4]
    return random.sample(pairs, len(pairs)) + random.sample(repeats, len(repeats))


def cardinal_ratings(pairs: list[Pair], raters: list[Rater], random: Random) -> pd.DataFrame:
    rows = [
        (rater.name, sentence.source, text, rater.perceive(quality, random), sentence.reference)
        for rater in raters
        for sentence, outputs in _session(pairs, random)
        for text, quality in outputs
    ]
    table = pd.DataFrame(rows, columns=["rater", "source", "translation", "rating", "reference"])
    return table.assign(rating=table["rating"].round().clip(1, 5).astype(int))


def pairwise_ratings(pairs: list[Pair], raters: list[Rater], random: Random) -> pd.DataFrame:
    rows = []
    for rater in raters:
        for sentence, outputs in _session(pairs, random):
            a, b = random.sample(outputs, 2)
            gap = rater.perceive(a.quality, random) - rater.perceive(b.quality, random)
            choice = "tie" if abs(gap) < _TIE_MARGIN else "a" if gap > 0 else "b"
            rows.append((rater.name, sentence.source, a.text, b.text, choice, sentence.reference))
    columns = ["rater", "source", "translation_a", "translation_b", "preference", "reference"]
    return pd.DataFrame(rows, columns=columns)
