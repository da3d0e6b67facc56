"""What every metric is: statistics per sentence, whose totals give the corpus score."""

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

Statistics = NDArray[Any]  # [sentences, statistics]


class Scorer(Protocol):
    @property
    def signature(self) -> str:
        """The settings that someone else needs to get the same score."""

    def statistics(self, texts: Sequence[str], references: Sequence[str], /) -> Statistics: ...

    def score(self, totals: Sequence[float]) -> float:
        """From 0 to 100, but for a scorer of the user's."""
