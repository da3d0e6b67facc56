"""The types and ranges of all settings. Their meanings and defaults are in conf/."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from hbfl.feedback.names import ALIASES, Check
from hbfl.runs.errors import UserError
from hbfl.runs.writing import PROGRESS

UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
Prefixes = UserPath | list[UserPath] | None
Stream = Annotated[UserPath | None, BeforeValidator(lambda value: None if value == "-" else value)]
Seed = Annotated[int, Field(ge=0, lt=2**32)]
Width = Annotated[int, Field(gt=0, le=1000)]  # outputs per source
Listed = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
Component = dict[str, Any]  # a `_target_` and its arguments, checked by `components.bind`

_RELIABILITY_FILES = ["report.html", "filters.png", "cardinal", "pairwise"]
_RELIABILITY_FILES += [f"{name}.csv" for name in ("raters", "disputed", "curves", "cleaned")]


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


class TrainerSettings(Section):
    """Lightning's own options; it checks those that are not listed."""

    model_config = ConfigDict(extra="allow")
    max_steps: Annotated[int, Field(ge=-1)] | None = None
    max_epochs: Annotated[int, Field(ge=-1)] | None = None
    max_time: Annotated[str, Field(pattern=r"^\d+:\d+:\d+:\d+$")] | None = None  # DD:HH:MM:SS
    accumulate_grad_batches: PositiveInt | None = None
    gradient_clip_val: Annotated[float, Field(ge=0)] | None = None
    log_every_n_steps: PositiveInt | None = None
    val_check_interval: PositiveInt | Annotated[float, Field(gt=0, le=1)] | None = None


class PretrainCorpora(Section):
    train: Prefixes
    valid: Prefixes


class AdaptCorpora(PretrainCorpora):
    test: Prefixes


class DataSettings(Section):
    name: Literal["demo", "wmt_ted", "custom"]
    root: UserPath | None
    source_lang: str
    target_lang: str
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
    normalize: bool
    filter: Literal["none", "rater", "item"]
    threshold: Annotated[float, Field(ge=0, le=1)] | None
    criterion: Literal["auto", "self", "others"]
    questionnaire: UserPath | None


class DecodingSettings(Section):
    checkpoint: UserPath | None
    beam_size: Width | None
    max_length_ratio: Annotated[float, Field(gt=0, le=1000)]

    @property
    def decoding(self) -> dict[str, Any]:
        """The search's arguments, which validation and test must share."""
        return self.model_dump(include={"beam_size", "max_length_ratio"})


class PolicySettings(DecodingSettings):
    name: str | None
    model: Component
    lora: PositiveInt | None


class StageSettings(Section):
    lr: PositiveFloat
    trainer: TrainerSettings


class PretrainSettings(StageSettings):
    batch_tokens: PositiveInt
    batch_size: PositiveInt | None
    max_tokens: PositiveInt


class AuxiliarySettings(Section):
    rate: Annotated[float, Field(ge=0, le=0.99)]
    sources: PositiveInt
    hypotheses: Annotated[int, Field(ge=2, le=1000)]


class DamageSettings(Section):
    rated: NonNegativeInt
    samples: NonNegativeInt


class TuningSettings(Section):
    steps: NonNegativeInt
    lr: PositiveFloat
    batch_size: PositiveInt


class EstimatorSettings(StageSettings):
    items: Annotated[int, Field(ge=10)] | None
    auxiliary: AuxiliarySettings
    damage: DamageSettings
    tuning: TuningSettings
    decay: bool
    checkpoint: UserPath | None
    name: Annotated[list[str] | None, Listed]
    model: Component
    batch_size: PositiveInt
    held_out: Annotated[float, Field(gt=0, le=0.5)]


class LearnerSettings(StageSettings):
    objective: Component
    learns_from: Literal["samples", "ratings", "preferences", "references"]
    temperature: PositiveFloat
    k: Width
    min_k: PositiveInt
    baseline: bool
    max_tokens: PositiveInt


class ImitationSettings(StageSettings):
    enabled: bool
    slowdown: PositiveFloat
    batch_size: PositiveInt
    max_tokens: PositiveInt


class SafeguardSettings(Section):
    keep_best: bool
    patience: PositiveInt | None
    averaging: Annotated[float, Field(ge=0, lt=1)]
    kl: NonNegativeFloat
    length: NonNegativeFloat
    degenerate: NonNegativeFloat
    style: bool | Literal["auto"]


class LoggerSettings(Section):
    kind: Literal["wandb", "csv"]
    offline: bool = True
    project: str = "hbfl"
    entity: str | None = None
    name: str | None = None
    group: str | None = None

    @property
    def outputs(self) -> list[str]:
        return ["results.json", "metrics.csv", "tables", *["wandb"] * (self.kind == "wandb")]


class InputSettings(CommandSettings):
    skip_checks: Annotated[list[Check], Listed]
    seed: Seed
    cache_dir: UserPath
    data: DataSettings
    ratings: RatingsSettings
    logger: LoggerSettings


class ReliabilitySettings(InputSettings):
    bootstrap: Annotated[int, Field(ge=0, le=100_000)]
    # Set by the data group, and unused.
    estimator: Component | None = Field(None, exclude=True)
    pretrain: Component | None = Field(None, exclude=True)

    @property
    def outputs(self) -> list[str]:
        return [*self.logger.outputs, *_RELIABILITY_FILES]


class BeerSettings(Section):
    model: UserPath | None


class MetricSettings(CommandSettings):
    metrics: Annotated[list[Literal["bleu", "chrf", "ter", "meteor", "beer"]], Listed]
    beer: BeerSettings
    cache_dir: UserPath


class TrainSettings(InputSettings, MetricSettings):
    stage: Literal["reliability", "pretrain", "estimator", "baseline", "adapt"]
    policy: PolicySettings
    pretrain: PretrainSettings
    estimator: EstimatorSettings
    imitation: ImitationSettings
    reward: Component
    learner: LearnerSettings
    safeguards: SafeguardSettings
    trainer: TrainerSettings

    @property
    def outputs(self) -> list[str]:
        policy = ["policy.ckpt", "model", "test.hyp", "baseline.hyp"]
        by_stage = {
            "reliability": _RELIABILITY_FILES,
            "estimator": ["estimator.ckpt", "calibration.png"],
            "adapt": [*policy, "calibration.png"],
        }
        return [*self.logger.outputs, PROGRESS, *by_stage.get(self.stage, policy)]


class LanguageSettings(Section):
    target_lang: str


class EvaluateSettings(MetricSettings):
    hypotheses: UserPath
    references: UserPath
    baseline: UserPath | None
    data: LanguageSettings


class CheckpointSettings(Section):
    checkpoint: UserPath | None


class TranslateSettings(CommandSettings):
    input: Stream
    output: Stream
    accelerator: str
    policy: DecodingSettings
    estimator: CheckpointSettings
    precision: Literal[32, "auto"]


class RequiredCheckpoint(Section):
    checkpoint: UserPath


class ScoreSettings(CommandSettings):
    input: UserPath
    output: UserPath
    column: Annotated[str, Field(min_length=1)]
    accelerator: str
    estimator: RequiredCheckpoint
    ratings: TableSettings


class LanguagePair(LanguageSettings):
    source_lang: str


class StudySettings(CommandSettings):
    model_config = ConfigDict(coerce_numbers_to_str=True)
    skip_checks: Annotated[list[Literal["language"]], Listed]
    sources: UserPath
    references: UserPath | None
    translations: Annotated[list[UserPath], Listed]
    policies: Annotated[list[str], Listed]
    feedback: Literal["cardinal", "pairwise"]
    raters: Annotated[int, Field(gt=0, le=1000)] | Annotated[list[str], Listed, Field(min_length=1)]
    items: Annotated[int, Field(gt=0, le=100_000)]
    repeats: Annotated[float, Field(ge=0, le=1)]
    overlap: PositiveInt | None
    temperature: PositiveFloat
    data: LanguagePair
    accelerator: str
    seed: Seed

    @property
    def outputs(self) -> list[str]:
        return ["results.json", "key.csv", "label_studio", "sheets"]

    @property
    def rater_names(self) -> list[str]:
        if isinstance(self.raters, int):
            return [f"rater-{number}" for number in range(1, self.raters + 1)]
        usable = {name.casefold() for name in self.raters if re.fullmatch(r"\w[\w .@-]*", name)}
        if len(usable) < len(self.raters):
            raise UserError("raters must be distinct names that can name a file.")
        return self.raters


class CacheSettings(CommandSettings):
    cache_dir: UserPath
    prune: NonNegativeFloat | None


class ReportSettings(CommandSettings):
    runs: UserPath
    logger: LoggerSettings

    @property
    def outputs(self) -> list[str]:
        return [*self.logger.outputs, "report.html", "tables.md", "tables.tex", "plots"]


S = TypeVar("S", bound=BaseModel)


def parse(schema: type[S], values: object, key: str = "") -> S:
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
