"""The settings of the training stages."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
)

from hbfl.io import PROGRESS
from hbfl.pipeline.settings.base import DecodingSettings, Listed, MetricSettings, Section, UserPath
from hbfl.pipeline.settings.inputs import RELIABILITY_FILES, InputSettings

Fraction = Annotated[float, Field(ge=0, lt=1)]


Component = dict[str, Any]  # a `_target_` and its arguments, checked by `components.bind`


class TrainerSettings(Section):
    """Lightning's own options; it checks those that are not listed."""

    model_config = ConfigDict(extra="allow")
    max_steps: Annotated[int, Field(ge=-1)] | None = None
    num_nodes: PositiveInt | None = None
    max_epochs: Annotated[int, Field(ge=-1)] | None = None
    max_time: Annotated[str, Field(pattern=r"^\d+:\d+:\d+:\d+$")] | None = None  # DD:HH:MM:SS
    accumulate_grad_batches: PositiveInt | None = None
    gradient_clip_val: Annotated[float, Field(ge=0)] | None = None
    log_every_n_steps: PositiveInt | None = None
    val_check_interval: PositiveInt | Annotated[float, Field(gt=0, le=1)] | None = None


class PolicySettings(DecodingSettings):
    name: str | None
    model: Component
    lora: PositiveInt | Literal["auto"] | None
    micro_batch_tokens: PositiveInt | None
    lr: dict[str, PositiveFloat | None]

    @field_validator("checkpoint")
    @classmethod
    def _in_a_run(cls, path: Path | None) -> Path | None:
        return path / "policy.ckpt" if path and (path / "policy.ckpt").is_file() else path


class StageSettings(Section):
    lr: PositiveFloat
    optimizer: Component
    schedule: Component | None = None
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
    temperature: PositiveFloat
    per_item: PositiveFloat
    margin: NonNegativeFloat
    weight: NonNegativeFloat
    min_items: NonNegativeInt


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
    logits_per_unit: PositiveFloat
    other_domain: Annotated[float, Field(ge=0, le=1)]
    audit_cases: PositiveInt
    cross_validate_below: NonNegativeInt
    control: bool
    checkpoint: UserPath | None
    name: Annotated[list[str] | None, Listed]
    model: Component
    batch_size: PositiveInt
    held_out: Annotated[float, Field(gt=0, le=0.5)]


class LearnerSettings(StageSettings):
    max_tokens: PositiveInt
    objective: Component
    learns_from: Literal["samples", "n_best", "ratings", "preferences", "references"]
    temperature: PositiveFloat
    k: Annotated[int, Field(gt=0, le=1000)]
    min_k: PositiveInt
    baseline: bool


class ImitationSettings(StageSettings):
    max_tokens: PositiveInt
    enabled: bool
    slowdown: PositiveFloat
    averaging: Fraction
    batch_size: PositiveInt


class LengthControlSettings(Section):
    max_ratio: PositiveFloat
    momentum: Fraction
    gain: NonNegativeFloat
    leeway: Fraction


class SafeguardSettings(Section):
    keep_best: bool
    patience: PositiveInt | None
    averaging: Fraction
    kl: NonNegativeFloat
    length: NonNegativeFloat
    length_control: LengthControlSettings
    degenerate: NonNegativeFloat
    min_chrf: NonNegativeFloat
    max_length_change: NonNegativeFloat
    style: bool | Literal["auto"]


class TrainSettings(InputSettings, MetricSettings):
    stage: Literal["reliability", "pretrain", "estimator", "baseline", "adapt"]
    policy: PolicySettings
    pretrain: PretrainSettings
    estimator: EstimatorSettings
    imitation: ImitationSettings
    reward: Component
    learner: LearnerSettings
    safeguards: SafeguardSettings
    optimizer: Component | None = None
    schedule: Component | None = None
    trainer: TrainerSettings
    rerank: bool
    dry_run: bool = Field(exclude=True)  # no part of a run's record

    @property
    def outputs(self) -> list[str]:
        policy = ["policy.ckpt", "model", "adapter", "test.hyp", "baseline.hyp"]
        estimator = ["estimator.ckpt", "calibration.png"]
        by_stage = {
            "reliability": RELIABILITY_FILES,
            "estimator": estimator,
            "adapt": [*policy, *estimator, "reranked.hyp"],
        }
        return [*super().outputs, PROGRESS, "report.html", *by_stage.get(self.stage, policy)]
