"""Defaults that follow from what the user gave, as if the matching group had been named."""

from contextlib import suppress

from hydra import compose
from hydra.core.hydra_config import HydraConfig
from hydra.errors import ConfigCompositionException

from hbfl.cli.command import read_settings
from hbfl.io import UserError
from hbfl.pipeline.settings.train import TrainSettings
lazy from hbfl.models.tensor_files import peek

_PAPER_SIZE = 1024  # hidden units


def follow_inputs(settings: TrainSettings) -> TrainSettings:
    """The demo's defaults suit only the demo, and the small GRU's suit no other model."""
    words = list(HydraConfig.get().overrides.task)
    named = {word.partition("=")[0] for word in words}
    implied = []
    if "policy" not in named and (policy := _policy_group(settings)) != "gru":
        implied.append(f"policy={policy}")
    if "data" not in named and settings.data.adapt.train:
        implied.append("data=custom")
    elif settings.data.name == "demo" and settings.ratings.files and "estimator" not in named:
        # An override of a key that only the demo's estimator has is a choice of that estimator.
        with suppress(ConfigCompositionException):
            own = compose("train", [*words, *implied, "data=custom"], return_hydra_config=True)
            implied.append(f"estimator={own.hydra.runtime.choices.estimator}")
    if not implied:
        return settings
    try:
        return read_settings(TrainSettings, compose("train", words + implied))
    except ConfigCompositionException as error:
        reason = str(error).splitlines()[0]
        raise UserError(f"Your inputs call for {' and '.join(implied)}. {reason}") from error


def _policy_group(settings: TrainSettings) -> str:
    if not (path := settings.policy.checkpoint):
        return "hf" if settings.policy.name else "gru"
    content = peek(path)
    if content.get("architecture") == "gru" and content["settings"]["hidden"] >= _PAPER_SIZE:
        return "gru_paper"
    return "hf" if content.get("architecture", "").startswith("hf") else "gru"
