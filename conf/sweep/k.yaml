# @package _global_
# Samples per source.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      learner.k: 2,5,10
