"""Bandit learning: objectives on plain tensors, and the modules that train a policy on them."""
