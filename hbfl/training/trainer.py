"""Lightning's trainer, with hbfl's defaults."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger
from pytorch_lightning.strategies import DDPStrategy

from hbfl.io import UserError
from hbfl.training import cluster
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
    }
    if isinstance(options.get("val_check_interval"), int):
        defaults["check_val_every_n_epoch"] = None  # count steps across epochs
    settings = {**defaults, **options}
    settings["accelerator"] = usable_accelerator(settings.get("accelerator", "auto"))
    strategy = str(settings.pop("strategy", "ddp"))
    if not strategy.startswith(("ddp", "auto")):
        raise UserError("hbfl trains with DDP: set only trainer.devices and trainer.num_nodes.")
    plugins, nodes = settings.pop("plugins", []), settings.pop("num_nodes", 1)
    try:
        build = partial(Trainer, **settings, logger=logger)
        trainer = build(callbacks=list(callbacks), plugins=[ExternalProcesses(), *plugins])
        if (devices := trainer.num_devices) * nodes > 1:
            plugins = [
                cluster.check_size(devices, nodes) if nodes > 1 else ExternalProcesses(),
                *plugins,
            ]
            # Buffers are frozen, or follow from the whole batch, so the ranks' stay equal.
            ddp = DDPStrategy(find_unused_parameters=True, forward_sync_buffers=False)
            trainer = build(
                callbacks=list(callbacks), plugins=plugins, strategy=ddp, num_nodes=nodes
            )
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"trainer: {error}") from error
    return trainer
