# @package _global_
# An estimator fitted to ratings, by the MSE loss.
stage: estimator
ratings: {feedback: cardinal}
