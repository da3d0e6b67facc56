"""What all learners share. References appear in validation and nowhere else."""

import copy
from typing import Any

import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from hbfl.learners.validation import Validation
from hbfl.modeling.ranks import Share
from hbfl.modeling.trainer import adam
from hbfl.policies import Policy, translate
from hbfl.rewards.base import Reward


class BanditLearnerModule(LightningModule):
    """Validation and optimiser. Subclasses say where translations and rewards come from."""

    reward: Reward | None = None
    prefix = ""  # of the logged names

    def __init__(
        self,
        policy: Policy,
        *,
        lr: float,
        validation: Validation,
        beam_size: int | None = None,
        max_length_ratio: float = 2.0,
    ) -> None:
        super().__init__()
        self.policy, self.lr, self.validation = policy, lr, validation
        self.beam_size, self.max_length_ratio = beam_size, max_length_ratio
        self.monitor = self.prefix + validation.monitor
        policy.disable_dropout()

    def validation_step(self, sources: list[str]) -> dict[str, float]:
        share, search = Share(len(sources)), (self.beam_size, self.max_length_ratio)
        texts = share.join_texts(translate(self.policy, sources[share.rows], *search).texts)
        scores = self.validation.scores(texts, self.reward, self.global_step)
        self.log_dict({f"{self.prefix}valid/{k}": v for k, v in scores.items()}, batch_size=1)
        return scores

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # MRT's alpha makes gradients about 1,000 times smaller, so Adam's eps shrinks with them.
        return adam(self.policy, self.lr, eps=1e-11)

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["anchors"] = [] if self.validation.has_references else self.validation.anchors

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.validation.anchor(checkpoint["anchors"])

    def _log_training(self, **values: Tensor) -> None:
        for name, value in values.items():
            shown = name == "reward"
            self.log(f"{self.prefix}train/{name}", value.detach(), prog_bar=shown, batch_size=1)


def frozen_copy(policy: Policy) -> Policy:
    """The policy as it is now. It shares the weights that training leaves alone."""
    shared = {id(weight): weight for weight in policy.parameters() if not weight.requires_grad}
    return copy.deepcopy(policy, shared).requires_grad_(False)
