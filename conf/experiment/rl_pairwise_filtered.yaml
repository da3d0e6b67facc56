# @package _global_
# rl_pairwise, on the raters that pass the filter.
defaults:
  - rl_pairwise

ratings: {filter: rater}
