"""The stages of a job, known before any of them starts."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from hbfl.runs import say


class Step(NamedTuple):
    title: str
    cached: bool
    seconds: Callable[[], float]  # a rough forecast


@dataclass
class Plan:
    steps: list[Step] = field(default_factory=list)

    def add(
        self, title: str, seconds: Callable[[], float], cached: bool = False
    ) -> Callable[[], None]:
        """Returns what to call when the stage starts."""
        self.steps.append(Step(title, cached, seconds))
        number = len(self.steps)
        return lambda: say(f"Stage {number} of {len(self.steps)}: {title}{' (cached)' * cached}")
