# @package _global_
# The paper's model, small enough to pre-train on a laptop.
policy:
  model:
    _target_: hbfl.policies.GruPolicy.untrained
    vocabulary: 8000
    embedding: 128
    hidden: 192
    dropout: 0.1
    beam_size: 5
  lr: {on_policy: 3e-4, off_policy: 3e-4}

pretrain:
  lr: 3e-3

learner:
  trainer: {max_steps: 120, val_check_interval: 20}
