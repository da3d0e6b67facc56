"""Rewards: estimators fitted to ratings, reference-based ceilings, and controls."""

from hbfl.rewards.base import Estimator, Reward
from hbfl.rewards.bilstm_cnn import BiLstmCnn
from hbfl.rewards.encoder import EncoderEstimator

__all__ = ["BiLstmCnn", "EncoderEstimator", "Estimator", "Reward", "load_estimator"]


load_estimator = Estimator.load
