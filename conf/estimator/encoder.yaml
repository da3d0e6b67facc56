# A head on frozen multilingual encoders. NAME:N keeps a model's first N layers.
name:
  - sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2  # judges meaning best
  - FacebookAI/xlm-roberta-base:9  # judges fluency best
model:
  _target_: hbfl.rewards.EncoderEstimator.pretrained
  int8: true  # the encoders' weights and products
  hidden: 32
  # Gaussian priors on the head's weights, each as strong as so many rated items.
  prior: 100
  style_prior: 20  # on those of the sentence embeddings
lr: 1e-2
decay: true
batch_size: 256
damage: {rated: 100, samples: 60}
trainer: {max_steps: 600, val_check_interval: 600, precision: auto}
