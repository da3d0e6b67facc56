"""The settings that say what to read."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, PositiveInt, field_validator

from hbfl.feedback.names import ALIASES, Check
from hbfl.io import UserError
from hbfl.pipeline.settings.base import Languages, Listed, Section, Seed, TrackedSettings, UserPath

Prefixes = UserPath | list[UserPath] | None
RELIABILITY_FILES = ["report.html", "filters.png", "cardinal", "pairwise"]
RELIABILITY_FILES += [f"{name}.csv" for name in ("raters", "disputed", "curves", "cleaned")]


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
    texts: UserPath | None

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
        return [value for _, value in self if isinstance(value, Path)]


class RatingsSettings(TableSettings):
    raters: Annotated[list[str] | None, Listed]
    level: Literal["nominal", "ordinal", "interval", "ratio"]
    path: UserPath | None
    cardinal: UserPath | None
    pairwise: UserPath | None
    feedback: Literal["cardinal", "pairwise", "all"] | None
    higher_is_better: bool
    permute: bool
    normalize: bool
    filter: Literal["none", "rater", "item"]
    threshold: Annotated[float, Field(ge=0, le=1)] | None
    criterion: Literal["auto", "self", "others"]
    questionnaire: UserPath | None


class InputSettings(TrackedSettings):
    skip_checks: Annotated[list[Check], Listed]
    seed: Seed
    bootstrap: Annotated[int, Field(ge=0, le=100_000)]
    cache_dir: UserPath
    data: DataSettings
    ratings: RatingsSettings
