# A head on a frozen multilingual encoder.
name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
model:
  _target_: hbfl.rewards.EncoderEstimator.pretrained
lr: 5e-3
batch_size: 256
trainer: {max_steps: 2000, val_check_interval: 200}
