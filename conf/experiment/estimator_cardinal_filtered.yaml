# @package _global_
# estimator_cardinal, on the raters that pass the filter.
defaults:
  - estimator_cardinal

ratings: {filter: rater}
