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
  filter: rater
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
    train: null
    valid: null
    test: null
  batch_size: 20
  name: demo
bootstrap: 0
logger:
  kind: csv
pretrain:
  batch_size: 60
