# @package _global_
# RL from an estimator of cardinal ratings.
ratings: {feedback: cardinal}
