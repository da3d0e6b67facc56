"""Rewards: estimators fitted to ratings, reference-based ceilings, and controls."""

from pathlib import Path
from typing import cast

from hbfl.modeling import checkpoint
from hbfl.rewards.base import Estimator, Reward
from hbfl.rewards.bilstm_cnn import BiLstmCnn
from hbfl.rewards.encoder import EncoderEstimator

__all__ = ["BiLstmCnn", "EncoderEstimator", "Estimator", "Reward", "load_estimator"]


def load_estimator(path: str | Path) -> Estimator:
    return cast(Estimator, checkpoint.load(Path(path), Estimator.kind))
