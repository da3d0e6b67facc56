# @package _global_
# Normalising and filtering the ratings.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      ratings.normalize: true,false
      ratings.filter: none,rater,item
