# WMT news for pre-training and ratings, TED talks for adaptation.
defaults:
  - override /estimator: encoder

name: wmt_ted
