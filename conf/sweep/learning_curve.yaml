# @package _global_
# Would more ratings pay? The estimator's quality by number of rated items and feedback type.
stage: estimator
estimator: {cross_validate_below: 0, control: false}  # all jobs share one test set

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ratings.feedback: cardinal,pairwise
      estimator.items: 100,200,400,800,3200,null
