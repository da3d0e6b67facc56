# @package _global_
# Any Hugging Face encoder-decoder or decoder-only model: set policy.name.
policy:
  lora: auto
  model:
    _target_: hbfl.policies.HfPolicy.pretrained
    # null: derived from the model's family and the data's languages.
    prompt: null  # decoder-only: a template over {source_language}, {target_language} and {source}
    source_tag: null
    target_tag: null
    generation: {}  # overrides of the model's own, such as +policy.model.generation.length_penalty=1
  lr: {on_policy: 2e-4, off_policy: 2e-5}

pretrain:
  lr: 1e-4

imitation:
  trainer: {precision: auto}

learner:
  max_tokens: 48
  trainer: {max_steps: 50, val_check_interval: 25, precision: auto}
