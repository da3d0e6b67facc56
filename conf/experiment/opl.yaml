# @package _global_
# Off-policy learning from the rated translations.
defaults:
  - override /learner: opl
