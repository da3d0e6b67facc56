"""Low-rank adaptation, for models too large to tune whole."""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager

from hbfl.policies.base import Policy
from hbfl.policies.hf import HfPolicy
from hbfl.runs.errors import UserError


def check_lora(policy: Policy | None) -> HfPolicy:
    if not isinstance(policy, HfPolicy):
        raise UserError("policy.lora is for Hugging Face models.")
    if not importlib.util.find_spec("peft"):
        raise UserError("LoRA is an extra: install hbfl with pip install '.[lora]'.")
    return policy


@contextmanager
def lora(policy: Policy, rank: int | None) -> Iterator[None]:
    """Given a rank, only adapters on the linear layers train. Afterwards they are merged away."""
    if not rank:
        yield
        return
    model = check_lora(policy).model
    import peft

    trained = [weight for weight in model.parameters() if weight.requires_grad]
    config = peft.LoraConfig(r=rank, lora_alpha=4 * rank, target_modules="all-linear")
    adapted = peft.LoraModel(model, config, "default")
    try:
        yield
    finally:
        adapted.merge_and_unload()
        for weight in trained:
            weight.requires_grad_()
