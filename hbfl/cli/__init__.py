"""Hydra glue, and each command's settings and body."""
