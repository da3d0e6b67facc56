"""What the stages of one training job share."""

from functools import cached_property
from typing import Any

import pandas as pd
import torch

from hbfl.feedback.direction import check_direction
from hbfl.feedback.ratings import Ratings
from hbfl.feedback.targets import training_targets
from hbfl.modeling.fit import find_device, make_trainer
from hbfl.pipeline.inputs import Inputs
from hbfl.pipeline.settings import TrainerSettings, TrainSettings
from hbfl.runs.console import say
from hbfl.runs.run import Run


class Job:
    def __init__(self, settings: TrainSettings, run: Run) -> None:
        self.settings, self.run = settings, run
        self.inputs = Inputs(settings)
        self.cache = self.inputs.cache

    @cached_property
    def device(self) -> torch.device:
        return find_device(**self._hardware)

    @cached_property
    def ratings(self) -> Ratings:
        ratings = self.inputs.ratings(self.settings.ratings.feedback)
        check_direction(ratings)
        self.run.results.update(ratings.counts())
        say(f"Ratings: {ratings.describe()}")
        return ratings

    @cached_property
    def targets(self) -> pd.DataFrame:
        return training_targets(self.ratings, self.settings.ratings.normalize)

    def trainer_options(self, stage: str, own: TrainerSettings) -> dict[str, Any]:
        """A stage's checked options. `trainer.*` overrides those of the run's last stage."""
        options = own.model_dump(exclude_none=True) | self._hardware
        if stage == self.settings.stage:
            overrides = self.settings.trainer.model_dump(exclude_none=True)
            if overrides.keys() & {"max_steps", "max_epochs"}:  # a length replaces the default one
                options |= {"max_steps": -1, "max_epochs": -1}
            options |= overrides
        make_trainer(options)
        return options

    @property
    def _hardware(self) -> dict[str, Any]:
        return self.settings.trainer.model_dump(
            include={"accelerator", "devices"}, exclude_none=True
        )
