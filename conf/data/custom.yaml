# @package _global_
# Your own files: set the languages, the prefixes under data, and ratings.path.
defaults:
  - override /estimator: encoder

data:
  name: custom
