"""Filtered ratings and their alpha: the part of the analysis that training shares."""

from dataclasses import dataclass
from functools import cached_property

from hbfl.agreement.distances import Level
from hbfl.agreement.filters import Criterion, Filter, FilterName
from hbfl.agreement.judgements import Judgements, can_normalize
from hbfl.feedback.ratings import Ratings


@dataclass(frozen=True)
class Options:
    level: Level = "interval"
    normalize: bool = True
    filter: FilterName = "rater"
    threshold: float | None = None  # None: chosen from the data
    criterion: Criterion = "auto"


class Selection:
    def __init__(self, ratings: Ratings, options: Options) -> None:
        self.ratings, self.options = ratings, options
        self.raw = Judgements.of(ratings, options.level)
        self.normalized = None
        if can_normalize(ratings, options.level):
            self.normalized = Judgements.of(ratings, options.level, normalize=True)
        self.used = self.normalized if self.normalized and options.normalize else self.raw
        self.filter = Filter.of(self.used, options.filter, options.criterion)
        given = options.threshold
        self.threshold = self.filter.default_threshold() if given is None else given
        self.keep = self.filter.keep(self.threshold)

    @cached_property
    def kept(self) -> Ratings:
        return self.ratings.where(self.keep)

    def results(self) -> dict[str, float]:
        """`alpha/filtered` is the alpha of the rows and values that a model would train on."""
        results = {**self.ratings.counts(), "alpha/raw": self.raw.alpha()}
        if self.normalized:
            results["alpha/normalized"] = self.normalized.alpha()
        results["alpha/filtered"] = self.used.alpha(self.keep)
        if self.options.filter != "none":
            kept = self.kept.counts()
            results["filter/threshold"] = self.threshold
            results |= {
                f"filter/{n}_kept": kept[f"ratings/{n}"] for n in ("rows", "raters", "items")
            }
        return results

    def describe(self) -> str:
        kept, before = self.kept.counts(), self.ratings.counts()
        name = self.options.filter
        by = "self-agreement" if self.filter.criterion == "self" else "agreement with the others"
        count = f"ratings/{name}s"
        return (
            f"The {name} filter, at {self.threshold:g}{f' {by}' if name == 'rater' else ''}, keeps "
            f"{kept[count]:,} of {before[count]:,} {name}s and {self.keep.mean():.0%} of the rows."
        )
