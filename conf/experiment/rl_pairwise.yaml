# @package _global_
# RL from an estimator of preferences.
ratings: {feedback: pairwise}
