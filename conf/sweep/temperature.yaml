# @package _global_
# How sharply to sample.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      learner.temperature: 0.25,0.5,0.75,1.0
