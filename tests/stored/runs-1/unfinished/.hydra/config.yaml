cache_dir: cache
ratings:
  texts: null
  columns:
    rater: null
    item: null
    source: null
    translation: null
    translation_a: null
    translation_b: null
    rating: null
    preference: null
    reference: null
    system: null
    system_a: null
    system_b: null
    segment: null
    document: null
  path: ratings.csv
  cardinal: null
  pairwise: null
  feedback: null
  higher_is_better: true
  level: interval
  normalize: true
  filter: none
  threshold: null
  criterion: auto
  questionnaire: null
seed: 1
data:
  root: null
  source_lang: de
  target_lang: en
  pretrain:
    train: null
    valid: null
  adapt:
    train: train
    valid: dev
    test: test
  batch_size: 2
  name: custom
metrics: []
beer:
  model: null
stage: adapt
policy:
  name: null
  checkpoint: marian.ckpt
  lora: null
  beam_size: null
  max_length_ratio: 0.2
  model:
    _target_: hbfl.policies.HfPolicy.pretrained
    prompt: null
    source_tag: null
    target_tag: null
pretrain:
  batch_tokens: 2000
  batch_size: null
  max_tokens: 100
  trainer:
    max_epochs: 4
    gradient_clip_val: 1.0
  lr: 0.0001
estimator:
  name: null
  checkpoint: null
  held_out: 0.2
  items: null
  auxiliary:
    rate: 0.0
    sources: 2000
    hypotheses: 5
  damage:
    rated: 0
    samples: 0
  decay: false
  tuning:
    steps: 0
    lr: 1.0e-05
    batch_size: 16
  model:
    _target_: hbfl.rewards.BiLstmCnn.untrained
    vocabulary: 330
    embedding: 64
    hidden: 2
    filters: 1
    dropout: 0.5
  lr: 0.001
  batch_size: 20
  trainer:
    max_epochs: 1
    log_every_n_steps: 10
imitation:
  enabled: false
  lr: 0.001
  batch_size: 20
  max_tokens: 64
  slowdown: 2
  trainer:
    max_steps: 150
    max_epochs: 2
    val_check_interval: 75
    log_every_n_steps: 5
    precision: auto
learner:
  learns_from: samples
  temperature: 0.5
  k: 2
  min_k: 2
  baseline: true
  max_tokens: 99
  trainer:
    gradient_clip_val: 1.0
    log_every_n_steps: 1
    max_steps: 50
    val_check_interval: 25
    precision: auto
  objective:
    _target_: hbfl.learners.objectives.mrt
    alpha: 0.005
  lr: 0.0002
reward:
  _target_: null
  shuffle: false
trainer:
  max_steps: 40
  max_epochs: null
  max_time: null
  val_check_interval: 5
  accumulate_grad_batches: null
  gradient_clip_val: null
  log_every_n_steps: null
  precision: 32
  accelerator: null
  devices: null
safeguards:
  keep_best: false
  patience: null
  averaging: 0.95
  kl: 0
  length: 60
  degenerate: 2
  style: auto
logger:
  kind: csv
