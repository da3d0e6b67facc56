"""Better translation models from human feedback."""
