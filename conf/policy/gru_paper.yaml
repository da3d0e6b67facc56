# @package _global_
# The paper's model at full size, for all of WMT17 and a GPU.
defaults:
  - gru

policy:
  model: {vocabulary: 30000, embedding: 500, hidden: 1024, dropout: 0.2, beam_size: 10}
  lr: {on_policy: 1e-5, off_policy: 1e-5}

pretrain:
  lr: 2e-4
  trainer: {val_check_interval: 5000}

learner:
  trainer: {max_steps: 20000, val_check_interval: 500}
