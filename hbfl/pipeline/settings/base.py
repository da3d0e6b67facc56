"""What the settings of several commands share, and how all are checked."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
)

from hbfl.io import UserError

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Precision = Literal[32, "auto", "int8"]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
_METRICS = "bleu", "chrf", "ter", "meteor", "beer"


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    def paths(self) -> Iterator[tuple[str, Path]]:
        """Every file or folder that these settings name, with its key."""
        for key, value in self:
            if isinstance(value, Section):
                yield from ((f"{key}.{inner}", path) for inner, path in value.paths())
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, Path):
                    yield key, item


class CommandSettings(Section):
    @property
    def outputs(self) -> list[str]:
        """What the command may write in its run folder, besides the record of its settings."""
        return ["results.json"]


class LoggerSettings(Section):
    kind: Literal["wandb", "csv"]
    offline: bool = True
    project: str = "hbfl"
    entity: str | None = None
    name: str | None = None
    group: str | None = None


class TrackedSettings(CommandSettings):
    logger: LoggerSettings

    @property
    def outputs(self) -> list[str]:
        return ["results.json", "metrics.csv", "tables", *["wandb"] * (self.logger.kind == "wandb")]


class DecodingSettings(Section):
    checkpoint: UserPath | None
    beam_size: Annotated[int, Field(gt=0, le=1000)] | None
    max_length_ratio: Annotated[float, Field(gt=0, le=1000)] | None

    @property
    def decoding(self) -> dict[str, Any]:
        """The search's arguments, which validation and test must share."""
        return self.model_dump(include={"beam_size", "max_length_ratio"})


class BeerSettings(Section):
    model: UserPath | None


class MetricSettings(CommandSettings):
    metrics: Annotated[list[str], Listed]
    beer: BeerSettings
    cache_dir: UserPath

    @field_validator("metrics")
    @classmethod
    def _known_or_imported(cls, names: list[str]) -> list[str]:
        for name in names:
            if (name.rpartition(".")[2] in _METRICS) == ("." in name):
                raise UserError(
                    f"metrics={name} is not valid: choose from {', '.join(_METRICS)}, or give a "
                    "function of another name as MODULE.NAME."
                )
        return names


class Languages(Section):
    source_lang: str
    target_lang: str


def parse[S: BaseModel](schema: type[S], values: object, key: str = "") -> S:
    """Validate `values`, found under `key`, and name the first setting that is wrong."""
    try:
        return schema.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        parts = [key, *(str(p) for p in fault["loc"] if re.fullmatch(r"\w+", str(p)))]
        name, value = ".".join(filter(None, parts)), fault["input"]
        if fault["type"] == "extra_forbidden":
            raise UserError(f"Unknown setting {name}. --help lists the settings.") from error
        if fault["type"] == "missing" or value is None:
            raise UserError(f"{name} must be set.") from error
        reason = fault["msg"].replace("Input should", "it must")
        if name.endswith("max_time"):
            reason = "it must be DD:HH:MM:SS"
        elif fault["type"] == "string_type":
            reason += ", so put it in quotes"
        raise UserError(f"{name}={value} is not valid: {reason}.") from error
