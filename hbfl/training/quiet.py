"""Keeping the libraries' notices off the terminal."""

import logging

import transformers
from huggingface_hub.utils.tqdm import enable_progress_bars

from hbfl.runs.console import console


def quiet_libraries() -> None:
    """Call after importing them: each sets its own level on import."""
    for name in ("pytorch_lightning", "lightning_fabric", "huggingface_hub", "transformers"):
        logging.getLogger(name).setLevel(logging.ERROR)
    transformers.utils.logging.disable_progress_bar()
    if console.is_terminal:
        enable_progress_bars()  # that hid the download bars too
