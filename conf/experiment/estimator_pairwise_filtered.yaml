# @package _global_
# estimator_pairwise, on the raters that pass the filter.
defaults:
  - estimator_pairwise

ratings: {filter: rater}
