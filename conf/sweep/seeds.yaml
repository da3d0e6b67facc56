# @package _global_
# How much of a result is chance.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      seed: 1,2,3
