# Your own files: set the languages, the prefixes under data, and ratings.path.
defaults:
  - override /estimator: encoder

name: custom
