"""Hugging Face models as policies: their languages, generation settings and export."""
