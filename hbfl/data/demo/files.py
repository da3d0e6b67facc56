"""The demo as ordinary files, which the rest of hbfl reads like any user's."""

from pathlib import Path
from random import Random

from hbfl.data.demo.language import Domain, Grammar, Sentence
from hbfl.data.demo.raters import cardinal_ratings, make_pair, make_raters, pairwise_ratings
from hbfl.io import write_lines
from hbfl.io.tables import write_table
from hbfl.runs.cache import StageCache

_CORPORA: dict[str, tuple[Domain, int]] = {
    "pretrain.train": ("news", 4500),
    "pretrain.valid": ("news", 200),
    "adapt.train": ("talks", 2000),
    "adapt.valid": ("talks", 300),
    "adapt.test": ("talks", 500),
}
_RATED_PAIRS = 400


def locate(name: str, cache: StageCache) -> list[Path]:
    """The file prefix of a corpus such as adapt.test, or the file of one type of ratings."""
    folder = cache.fetch("demo", {}, write_demo)
    return [folder / (name if name in _CORPORA else f"{name}.csv")]


def write_demo(folder: Path) -> None:
    """No source sentence is in two of the files, but for the two files of ratings."""
    random = Random(0)
    seen: set[str] = set()

    def fresh(domain: Domain, count: int) -> list[Sentence]:
        grammar = Grammar(domain, random)
        sentences: list[Sentence] = []
        while len(sentences) < count:
            if (sentence := grammar.sentence()).source not in seen:
                seen.add(sentence.source)
                sentences.append(sentence)
        return sentences

    for name, (domain, count) in _CORPORA.items():
        sentences = fresh(domain, count)
        write_lines(folder / f"{name}.de", (sentence.source for sentence in sentences))
        write_lines(folder / f"{name}.en", (sentence.reference for sentence in sentences))
    pairs = [make_pair(sentence, random) for sentence in fresh("talks", _RATED_PAIRS)]
    cardinal = cardinal_ratings(pairs, make_raters(16, 3, random), random)
    write_table(folder / "cardinal.csv", cardinal)
    pairwise = pairwise_ratings(pairs, make_raters(14, 3, random), random)
    write_table(folder / "pairwise.csv", pairwise)
