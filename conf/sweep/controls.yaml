# @package _global_
# Did the ratings cause the gain, and how much is there to gain?
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      reward: estimator,permuted,shuffled,sbleu,chrf
