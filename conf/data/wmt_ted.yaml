# @package _global_
# WMT news for pre-training and ratings, TED talks for adaptation.
defaults:
  - override /estimator: encoder

data:
  name: wmt_ted
