# @package _global_
# rl_cardinal, on the raters that pass the filter.
defaults:
  - rl_cardinal

ratings: {filter: rater}
