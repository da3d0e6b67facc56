"""The settings that say what to read."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveInt,
    field_validator,
)

from hbfl.feedback.names import ALIASES, Check
from hbfl.feedback.options import MqmWeights
from hbfl.io import UserError
from hbfl.pipeline.settings.base import Languages, Listed, Section, Seed, TrackedSettings, UserPath

Prefixes = UserPath | list[UserPath] | None
RELIABILITY_FILES = ["report.html", "filters.png", "cardinal", "pairwise"]
RELIABILITY_FILES += [f"{name}.csv" for name in ("raters", "disputed", "curves", "cleaned")]


def _as_texts(value: object) -> list[str]:
    """Hydra reads an answer such as 7 or true as a number or a boolean."""
    return list(map(str, value if isinstance(value, list) else [] if value is None else [value]))


def _dotted(node: object) -> object:
    """A key with dots arrives as nested mappings."""
    if not isinstance(node, dict):
        return node
    flat: dict[str, object] = {}
    for key, value in node.items():
        inner = _dotted(value)
        flat |= (
            {f"{key}.{k}": v for k, v in inner.items()} if isinstance(inner, dict) else {key: value}
        )
    return flat


Names = Annotated[list[str], BeforeValidator(_as_texts)]


class PretrainCorpora(Section):
    train: Prefixes
    valid: Prefixes


class AdaptCorpora(PretrainCorpora):
    test: Prefixes


class DataSettings(Languages):
    name: Literal["demo", "wmt_ted", "custom"]
    root: UserPath | None
    pretrain: PretrainCorpora
    adapt: AdaptCorpora
    exclude_test: bool
    batch_size: PositiveInt


class TableSettings(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    columns: dict[str, str | None]
    texts: Prefixes

    @field_validator("columns")
    @classmethod
    def _standard_names(cls, columns: dict[str, str | None]) -> dict[str, str | None]:
        if unknown := columns.keys() - ALIASES.keys():
            raise UserError(f"Unknown setting ratings.columns.{min(unknown)}.")
        return columns

    @property
    def chosen(self) -> dict[str, str]:
        return {column: name for column, name in self.columns.items() if name}

    @property
    def files(self) -> list[Path]:
        """Every input that these settings name."""
        return [path for _, path in self.paths()]


class RatingsSettings(TableSettings):
    raters: Names | None
    items: Names | None
    where: Annotated[dict[str, Names], BeforeValidator(_dotted)]
    labels: dict[Literal["a", "b", "tie", "skip", "scale"], Names]
    mqm: dict[str, NonNegativeFloat]
    level: Literal["nominal", "ordinal", "interval", "ratio"]
    path: Prefixes
    cardinal: Prefixes
    pairwise: Prefixes
    feedback: Literal["cardinal", "pairwise", "all"] | None
    higher_is_better: bool
    permute: bool
    normalize: bool
    filter: Literal["none", "rater", "item"]
    threshold: Annotated[float, Field(ge=0, le=1)] | None
    criterion: Literal["auto", "self", "others"]
    questionnaire: UserPath | None

    @field_validator("mqm")
    @classmethod
    def _known_weights(cls, weights: dict[str, float]) -> dict[str, float]:
        if unknown := weights.keys() - set(MqmWeights._fields):
            raise UserError(f"Unknown setting ratings.mqm.{min(unknown)}.")
        return weights

    @property
    def reading(self) -> dict[str, Any]:
        """The arguments of `read_ratings`."""
        same = {"texts", "raters", "items", "where", "level", "higher_is_better"}
        labels = {kind: answers for kind, answers in self.labels.items() if answers}
        own = {"columns": self.chosen, "labels": labels, "mqm": MqmWeights(**self.mqm)}
        return own | {name: value for name, value in self if name in same and value is not None}


class InputSettings(TrackedSettings):
    skip_checks: Annotated[list[Check], Listed]
    seed: Seed
    bootstrap: Annotated[int, Field(ge=0, le=100_000)]
    cache_dir: UserPath
    data: DataSettings
    ratings: RatingsSettings
