"""Lightning's trainer, with hbfl's defaults."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.strategies import DDPStrategy

from hbfl.io import UserError
from hbfl.training.devices import usable_accelerator
from hbfl.training.ranks import ExternalProcesses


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
        "plugins": [ExternalProcesses()],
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
            # Buffers are frozen, or follow from the whole batch, so the ranks' stay equal.
            ddp = DDPStrategy(find_unused_parameters=True, forward_sync_buffers=False)
            trainer = build(callbacks=list(callbacks), strategy=ddp)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"trainer: {error}") from error
    return trainer
