policy:
  checkpoint: null  # a policy.ckpt, or the folder of a run
  beam_size: null  # null: the model's own
  max_length_ratio: null  # outputs stop at this many tokens per source token, plus 10; null: 2
