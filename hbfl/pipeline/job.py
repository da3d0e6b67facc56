"""What the stages of one training job share."""

from functools import cached_property
from typing import Any

import pandas as pd
import torch

from hbfl.agreement.selection import Selection
from hbfl.feedback.direction import check_direction
from hbfl.feedback.ratings import Ratings
from hbfl.feedback.targets import training_targets
from hbfl.modeling.trainer import fastest_precision, find_device, make_trainer
from hbfl.pipeline.inputs import Inputs
from hbfl.pipeline.settings import TrainerSettings, TrainSettings
from hbfl.runs.console import say
from hbfl.runs.errors import UserError
from hbfl.runs.run import Run

_HARDWARE = {"accelerator", "devices"}


def decisive(options: dict[str, Any]) -> dict[str, Any]:
    """The trainer options that belong in a cache key: where a stage ran does not."""
    return {name: v for name, v in options.items() if name not in _HARDWARE}


class Job:
    def __init__(self, settings: TrainSettings, run: Run) -> None:
        self.settings, self.run = settings, run
        self.inputs = Inputs(settings)
        self.cache = self.inputs.cache

    @cached_property
    def device(self) -> torch.device:
        return find_device(**self._hardware)

    @cached_property
    def ratings(self) -> list[Ratings]:
        """All ratings before any filter, one set per type of feedback."""
        config, inputs = self.settings.ratings, self.inputs
        found = inputs.all_ratings() if config.feedback or config.files else [inputs.ratings(None)]
        for ratings in found:
            check_direction(ratings)
            say(f"Ratings: {ratings.describe()}")
        return found

    @cached_property
    def targets(self) -> pd.DataFrame:
        """What there is to learn from the ratings that pass the filter."""
        return pd.concat(map(self._filtered_targets, self.ratings), ignore_index=True)

    @cached_property
    def all_targets(self) -> pd.DataFrame:
        """The same without the filter, on the same scale."""
        config, like = self.settings.ratings, self.targets
        if config.filter == "none":
            return like
        parts = [training_targets(ratings, config.normalize, like) for ratings in self.ratings]
        return pd.concat(parts, ignore_index=True)

    def trainer_options(self, stage: str, own: TrainerSettings) -> dict[str, Any]:
        """A stage's checked options. `trainer.*` overrides those of the run's last stage."""
        options = own.model_dump(exclude_none=True) | self._hardware
        if stage == self.settings.stage:
            overrides = self.settings.trainer.model_dump(exclude_none=True)
            if overrides.keys() & {"max_steps", "max_epochs"}:  # a length replaces the default one
                options |= {"max_steps": -1, "max_epochs": -1}
            if isinstance(options.get("val_check_interval"), int):  # it counts batches, not updates
                options["val_check_interval"] *= overrides.get("accumulate_grad_batches", 1)
            options |= overrides
        if options.get("precision") == "auto":
            options["precision"] = fastest_precision(self.device)
        make_trainer(options)
        return options

    def _filtered_targets(self, ratings: Ratings) -> pd.DataFrame:
        config = self.settings.ratings
        if config.filter == "none" and config.threshold is not None:
            raise UserError("ratings.threshold needs ratings.filter=rater or ratings.filter=item.")
        selection = Selection(ratings, self.inputs.agreement)
        prefix = f"{ratings.feedback}/" if len(self.ratings) > 1 else ""
        self.run.results.update({prefix + name: v for name, v in selection.results().items()})
        if config.filter != "none":
            say(selection.describe())
        if not selection.keep.any():
            raise UserError(
                f"No rating passes ratings.threshold={config.threshold}. "
                "Lower it, or leave it unset to have it chosen from the data."
            )
        return training_targets(selection.kept, config.normalize)

    @property
    def _hardware(self) -> dict[str, Any]:
        return self.settings.trainer.model_dump(include=_HARDWARE, exclude_none=True)
