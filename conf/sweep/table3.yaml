# @package _global_
# The paper's Table 3: its estimator with auxiliary data, by feedback type and rater filter.
defaults:
  - override /estimator: bilstm_cnn

stage: estimator
estimator:
  auxiliary: {rate: 0.8}

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ratings.feedback: cardinal,pairwise
      ratings.filter: none,rater
