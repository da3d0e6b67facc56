"""Saving a training run as it goes, so that an interrupted one ends as an unbroken one would."""

import random
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.plugins.io import TorchCheckpointIO

from hbfl.io import UserError
from hbfl.models.tensor_files import read_tensors, write_tensors
from hbfl.runs.cache import STAGE_VERSION

FORMAT = 2
_SECONDS, _SHARE = 45, 0.1  # the most work between two saves
_QUICK, _REST = 0.3, 30  # each second that a save takes beyond the first figure delays the next


class ProgressIO(TorchCheckpointIO):
    """Progress saved in the file `path`, tied to the keys of the `upstream` stages."""

    def __init__(self, path: Path, upstream: str = "") -> None:
        self.path, self.finished = path, path.with_suffix(".finished")
        self.stamp = {"format": FORMAT, "stages": STAGE_VERSION, "upstream": upstream}

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, *_: Any, **__: Any) -> None:
        write_tensors(Path(path), checkpoint | self.stamp)

    def load_checkpoint(self, path: Any, *_: Any, **__: Any) -> dict[str, Any]:
        try:
            state: dict[str, Any] = read_tensors(Path(path))
        except UserError as error:
            raise UserError(f"{error} Delete it to begin this stage again.") from error
        if state["format"] > FORMAT:
            raise UserError(f"{path} was written by a newer hbfl: upgrade to resume it.")
        # Keys of another version of the stages cannot be compared.
        if state.get("stages") == STAGE_VERSION and state["upstream"] != self.stamp["upstream"]:
            raise UserError(
                f"{path} began from another policy or estimator, as happens where precision=auto "
                "differs. Resume on like hardware, or delete its folder to begin again."
            )
        return _migrate_format_1(state) if state["format"] == 1 and "callbacks" in state else state


def _migrate_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """It had other names, and one callback for both the best weights and early stopping."""
    old, best = state["callbacks"], state["callbacks"]["KeepBest"]
    stopping = {"wait_count": best.pop("waited"), "best_score": torch.tensor(best["best"])}
    callbacks = {"BestWeights": best, "StopEarly": stopping, "WeightEma": old.get("AverageWeights")}
    names = {"excess": "length_error", "aim": "target_ratio"}
    names |= {f"spread.{name}": f"reward_std.{name}" for name in ("mean", "count")}
    renamed = {f"penalties.{old}": f"penalties.{new}" for old, new in names.items()}
    weights = {renamed.get(name, name): weight for name, weight in state["state_dict"].items()}
    state["pseudo_references"] = state.get("anchors")
    return state | {"callbacks": callbacks, "state_dict": weights}


@dataclass
class SeedEachBatch(Callback):
    """Random numbers depend on the seed, the batch and the rank alone, so no state needs saving."""

    seed: int

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, number: int) -> None:
        place = [self.seed, trainer.current_epoch, number, trainer.global_rank]
        seed = int(np.random.SeedSequence(place).generate_state(1)[0])
        for set_seed in torch.manual_seed, random.seed, np.random.seed:
            set_seed(seed)


@dataclass
class SaveProgress(Callback):
    """Saves just before a batch, when the last update and its validation are complete."""

    path: Path
    rest: float = 0.0

    def on_train_start(self, trainer: Trainer, pl_module: LightningModule) -> None:
        self.step, self.time = trainer.global_step, time.monotonic()
        self.steps = max(1, np.floor(trainer.estimated_stepping_batches * _SHARE))  # may be inf

    def on_train_batch_start(self, trainer: Trainer, module: Any, batch: Any, number: int) -> None:
        worked = time.monotonic() - self.time
        due = worked >= self.rest and (
            worked > _SECONDS or trainer.global_step - self.step >= self.steps
        )
        if trainer.strategy.broadcast(due) and number % trainer.accumulate_grad_batches == 0:
            start = time.monotonic()
            trainer.save_checkpoint(self.path, weights_only=False)
            self.step, self.time = trainer.global_step, time.monotonic()
            self.rest = _REST * (self.time - start - _QUICK)

    def on_load_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        """A run goes on training the weights that its optimiser has state for."""
        for name, weight in pl_module.named_parameters():
            weight.requires_grad_(name in checkpoint["state_dict"])

    def on_save_checkpoint(self, trainer: Any, pl_module: Any, checkpoint: dict[str, Any]) -> None:
        for name, weight in pl_module.named_parameters(remove_duplicate=False):
            if not weight.requires_grad:
                checkpoint["state_dict"].pop(name, None)
        for name, buffer in pl_module.named_buffers():
            if buffer.dtype == torch.int8:  # quantised weights are frozen too
                checkpoint["state_dict"].pop(name, None)
        # Lightning counts the coming batch as done already.
        batches = checkpoint["loops"]["fit_loop"]["epoch_loop.batch_progress"]
        batches["is_last_batch"] = False
        for counts in batches["total"], batches["current"]:
            counts["ready"] = counts["completed"]
