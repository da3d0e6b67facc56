"""Corpora and ratings as LightningDataModules, their downloads, and the demo."""
