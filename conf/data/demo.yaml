# @package _global_
# Generated text and simulated raters. Needs no network.
data:
  name: demo
