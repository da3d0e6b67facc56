"""Keeping the test set out of training, and saying so where that cannot be done."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from hbfl.data.seen import Hashes, SeenSources, hash_sources
from hbfl.io import UserError
from hbfl.runs import Results, say

_INPUTS = {
    "pretrain": "data.pretrain",
    "train": "data.adapt.train",
    "valid": "data.adapt.valid",
    "ratings": "the ratings",
    "policy": "the starting model",
    "estimator": "the given estimator",
    "reward": "your own reward",
}


class Leaks:
    """Counts, by kind of training input, the test sources that it holds."""

    def __init__(self, test_sources: Sequence[str], exclude: bool) -> None:
        self.test = hash_sources(filter(None, test_sources))
        self.excluded = self.test if exclude else self.test[:0]
        self.held: dict[str, SeenSources] = {}  # of the test sources
        self.trained: set[str] = set()  # the kinds whose test sources were learned from

    def keep(self, kind: str, sources: Sequence[str]) -> NDArray[np.bool_]:
        """Which of an input's rows training may use."""
        return self.keep_hashed(kind, hash_sources(sources))

    def keep_hashed(self, kind: str, hashes: Hashes) -> NDArray[np.bool_]:
        keep = ~np.isin(hashes, self.excluded)
        if not keep.any():
            raise UserError(
                f"Every source of {_INPUTS[kind]} is in data.adapt.test too. Test on other "
                "sentences, or add data.exclude_test=false and have the scores marked as inflated."
            )
        found = SeenSources(hashes[np.isin(hashes, self.test)])
        self.held[kind] = self.held.get(kind, SeenSources()) | found
        if not len(self.excluded):
            self.trained.add(kind)
        return keep

    def inherit(self, kind: str, seen: SeenSources) -> None:
        """What a given model was trained on, which nothing can take out of it."""
        self.held[kind] = SeenSources(self.test[np.isin(self.test, seen.hashes)], seen.complete)
        self.trained.add(kind)

    def announce(self) -> None:
        for kind, held in self.held.items():
            if kind not in self.trained and (count := held.count(self.test)):
                say(f"Left out of {_INPUTS[kind]}: {count:,} sources of the test set.")

    def results(self) -> Results:
        if not len(self.test):
            return {}
        counts = {kind: held.count(self.test) for kind, held in self.held.items()}
        results: Results = {f"leaks/{kind}": count for kind, count in counts.items()}
        results["test/seen_sources"] = self._union(*_INPUTS).count(self.test)
        rated = self._union("ratings", "train", "estimator").count(self.test)
        return results | {"test/rated_sources": rated, "test/caveat": self._caveat()}

    def _union(self, *kinds: str) -> SeenSources:
        seen = SeenSources()
        for kind in self.trained.intersection(kinds):
            seen |= self.held[kind]
        return seen

    def _caveat(self) -> str | None:
        trained = {_INPUTS[kind]: self.held[kind] for kind in _INPUTS if kind in self.trained}
        parts = []
        if count := self._union(*_INPUTS).count(self.test):
            through = " and ".join(name for name, held in trained.items() if len(held.hashes))
            parts.append(
                f"Inflated: {count:,} of {len(self.test):,} test sources were learned from, "
                f"through {through}."
            )
        if unknown := [name for name, held in trained.items() if not held.complete]:
            parts.append(f"Whether {' or '.join(unknown)} saw the test set is unknown.")
        return " ".join(parts) or None
