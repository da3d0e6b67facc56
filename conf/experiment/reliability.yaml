# @package _global_
# The reliability command, as a job of a sweep.
stage: reliability
ratings: {filter: rater}
