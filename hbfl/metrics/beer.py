"""BEER 2.0 (Stanojević and Sima'an, 2014): a linear model on character and word overlaps."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hbfl.io import UserError, digest_file, read_lines
from hbfl.io.downloads import Remote, fetch
from hbfl.metrics.scorer import Statistics

_HOME = "https://raw.githubusercontent.com/stanojevic/beer/b54e7ed5aa64df86eb1a59e4ce3c69ed1ec516e9"
_CHECKSUMS = {
    "core_model": "b68487390ce64273cce41b0c695fcecd7025f9fdaed5ded815767ec3ff00771b",
    "feature_names_mapping": "d362440f873c3420b005079f0046edc52807d596858ea714d83b31fff82ed76c",
    "feature_values_scaling": "ac8457600db54ac6a0502aa0b2d91981e8a9bed47217283c8c003a680e67d5a4",
    "kernel.properties": "8388db79db34b97a03553bcabf2d57a988953b125f4a3b9b03e1943c4da2056c",
    "output_scaling": "efbe08f9785de5ba653fe5b0974540ac27bdf63cc8a1fb6388df63423f4d69c8",
}
_GLUE = "-" * 7


def download_model(folder: Path) -> Path:
    for name, checksum in _CHECKSUMS.items():
        remote = Remote(f"{_HOME}/models/default/{name}", f"sha256:{checksum}")
        fetch(remote, folder, "set beer.model to the model's folder")
    return folder


class Beer:
    """The corpus score is the mean over segments. BEER's own program divides by one more."""

    def __init__(self, folder: Path) -> None:
        lines = {name: read_lines(folder / name) for name in _CHECKSUMS}
        if "polynomialDegree=1" not in lines["kernel.properties"]:
            raise UserError(f"The BEER model in {folder} is not linear.")
        try:
            self.names = [line.split()[1] for line in lines["feature_names_mapping"]]
            self.low, self.high = np.loadtxt(lines["feature_values_scaling"]).T
            self.weights = _weights(lines["core_model"])
            self.intercept, self.slope = _weights(lines["output_scaling"])
            self.statistics(["a"], ["a"])
        except (LookupError, ValueError) as error:
            raise UserError(f"{folder} does not hold a BEER 2.0 model that hbfl knows.") from error
        self.signature = f"version:2.0|model:{digest_file(folder / 'core_model')[:8]}|total:mean"

    def statistics(self, texts: Sequence[str], references: Sequence[str]) -> Statistics:
        found = (_features(*pair) for pair in zip(texts, references, strict=True))
        features = np.array([[values[name] for name in self.names] for values in found])
        raw = (features - self.low) / (self.high - self.low) @ self.weights
        scores = np.clip(self.intercept + self.slope * raw, 0, 100)
        return np.stack([scores, np.ones_like(scores)], axis=1)

    def score(self, totals: Sequence[float]) -> float:
        return totals[0] / totals[1]


def _weights(lines: list[str]) -> Statistics:
    return np.loadtxt(lines[lines.index("w") + 1 :])


def _features(text: str, reference: str) -> dict[str, float]:
    words = _words(text), _words(reference)
    units = [" ".join(side).encode("utf-16-le", "surrogatepass") for side in words]
    features = {
        "len_disbalance_char.d.1.0": _disbalance(*map(len, units)),
        "len_disbalance_word.d.1.0": _disbalance(*map(len, words)),
    }
    own, wanted = map(_pieces, words, units, strict=True)
    for family in own:
        overlap = (own[family] & wanted[family]).total()
        a, b = sorted(overlap / (side[family].total() or 1) for side in (own, wanted))
        means = {"a": a, "b": b, "f.1.0": 2 * a * b / (a + b or 1), "g.1.0": math.sqrt(a * b)}
        features |= {f"{family}.{name}": value for name, value in means.items()}
    return features


def _words(text: str) -> list[str]:
    """As Java's split does it: a leading space gives an empty word, trailing ones give none."""
    words = [word for word in text.split(" ") if word]
    return [""] * (not text or (text[0] == " " and bool(words))) + words


def _pieces(words: list[str], units: bytes) -> dict[str, Counter[object]]:
    """`units` is the text in UTF-16. Character pieces are one short, as they were in training."""
    pieces: dict[str, Counter[object]] = {}
    for n in range(1, 7):
        starts = range(0, len(units) - 2 * n + 1, 2)
        pieces[f"char{n}"] = Counter(units[i : i + 2 * (n - 1)] for i in starts)
    for n in range(1, 5):
        inner = ("".join(_GLUE + w for w in words[i : i + n]) for i in range(len(words) - n + 1))
        start, end = "".join(_GLUE + w for w in words[:n]), "".join(w + _GLUE for w in words[-n:])
        pieces[f"ngram{n}"] = Counter([*inner, f"<S>{start}", f"{end}</S>"])
    for gap in 1, 2, 3, 4, 1_000_000:
        pieces[f"skip{gap}"] = Counter(
            a + _GLUE + b for i, a in enumerate(words) for b in words[i + 1 : i + gap + 2]
        )
    return pieces


def _disbalance(a: int, b: int) -> float:
    return max(a, b) / min(a, b) - 1 if min(a, b) else 100_000
