# @package _global_
# The starting policy on the test set.
stage: baseline
