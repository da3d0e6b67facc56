# @package _global_
# Did the reward cause the gain, and how much is there to gain?
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      reward: estimator,shuffled,sbleu,chrf
