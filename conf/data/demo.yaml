# @package _global_
# Generated text and simulated raters. Needs no network.
data:
  name: demo

pretrain:
  batch_size: 60
