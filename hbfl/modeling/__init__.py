"""What policies and estimators share: checkpoints, vocabularies, hub models and training."""
