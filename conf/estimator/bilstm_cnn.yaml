# The paper's estimator, trained from scratch.
model:
  _target_: hbfl.rewards.BiLstmCnn.untrained
  vocabulary: 4000
  embedding: 64
  hidden: 32
  filters: 50
  dropout: 0.5
lr: 1e-3
batch_size: 20
trainer: {max_epochs: 10, log_every_n_steps: 10}
