# @package _global_
# An estimator fitted to preferences, by the Bradley-Terry loss.
stage: estimator
ratings: {feedback: pairwise}
