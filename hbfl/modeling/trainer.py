"""Lightning's trainer, and the device, precision and optimiser that suit the hardware."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger

from hbfl.modeling.devices import usable_accelerator
from hbfl.modeling.ranks import OwnProcesses
from hbfl.runs.errors import UserError


def make_trainer(
    options: Mapping[str, Any], logger: Logger | bool = False, *callbacks: Callback
) -> Trainer:
    """A quiet trainer, on one device unless told otherwise, from Lightning's own option names."""
    defaults: dict[str, Any] = {
        "devices": 1,
        "enable_checkpointing": False,
        "enable_model_summary": False,
        "enable_progress_bar": False,
        "inference_mode": False,
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
        "plugins": [OwnProcesses()],
    }
    if isinstance(options.get("val_check_interval"), int):
        defaults["check_val_every_n_epoch"] = None  # count steps across epochs
    settings = {**defaults, **options}
    settings["accelerator"] = usable_accelerator(settings.get("accelerator", "auto"))
    strategy = str(settings.pop("strategy", "ddp"))
    if settings.get("num_nodes", 1) > 1 or not strategy.startswith(("ddp", "auto")):
        raise UserError("hbfl trains on one machine, with DDP: set only trainer.devices.")
    try:
        build = partial(Trainer, **settings, logger=logger)
        trainer = build(callbacks=list(callbacks))
        if trainer.num_devices > 1:
            trainer = build(callbacks=list(callbacks), strategy="ddp_find_unused_parameters_true")
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"trainer: {error}") from error
    return trainer


def find_device(**hardware: Any) -> torch.device:
    """The device that Lightning's `accelerator` and `devices` options select."""
    return make_trainer(hardware).strategy.root_device


def fastest_precision(device: torch.device) -> str:
    """bf16 products, with float32 weights and sums, where the hardware has them; else float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return "bf16-mixed" if native else "32-true"


def autocast(device: torch.device, precision: object) -> torch.autocast:
    """bf16 products outside a trainer, if `precision`, by Lightning's names or auto, has them."""
    chosen = fastest_precision(device) if precision == "auto" else str(precision)
    return torch.autocast(device.type, torch.bfloat16, enabled="bf16" in chosen)


def adam(module: torch.nn.Module, lr: float, **options: Any) -> torch.optim.Adam:
    """Fused Adam on the trainable weights."""
    weights = [weight for weight in module.parameters() if weight.requires_grad]
    optimizer = torch.optim.Adam(weights, lr, fused=True, **options)
    # Leave unscaling to Lightning, which otherwise refuses to clip in mixed precision.
    optimizer._step_supports_amp_scaling = False
    return optimizer
