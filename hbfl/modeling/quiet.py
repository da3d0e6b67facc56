"""Keeping the libraries' notices off the terminal."""

import logging

import transformers


def quiet_libraries() -> None:
    """Call after importing them: each sets its own level on import."""
    for name in ("pytorch_lightning", "lightning_fabric", "huggingface_hub", "transformers"):
        logging.getLogger(name).setLevel(logging.ERROR)
    transformers.utils.logging.disable_progress_bar()
