defaults:
  - command
  - accelerator
  - decoding
  - _self_

estimator:
  checkpoint: null
input: null
output: null
precision: 32

hydra:
  job: {name: translate}
  help:
    header: |-
      Translate text with a policy checkpoint, one line out for each line in.

        hbfl translate policy.checkpoint=RUN/policy.ckpt input=text.de output=text.en
        cat text.de | hbfl translate policy.checkpoint=RUN/policy.ckpt > text.en

      estimator.checkpoint=FILE  choose among the beam's outputs by this estimator's reward
      policy.beam_size=          1 is greedy; the default is the model's own
      policy.max_length_ratio=   outputs stop at this many tokens per source token, plus 10
      precision=                 32, or auto: bf16 where the hardware has it, which is faster
                                 and changes a few translations
      accelerator=               auto, cpu or gpu
