"""Checkpoints and their migrations, Hugging Face models, and subwords."""
