defaults:
  - command
  - accelerator
  - decoding
  - languages
  - _self_

policy:
  name: null
reward:
  _target_: null
estimator:
  checkpoint: null
  rank_penalty: null  # null: the run's own, or 0
input: null
output: null
precision: 32

hydra:
  job: {name: translate}
  help:
    header: |-
      Translate text with a run, a checkpoint or a Hugging Face model, one line out for each line in.

        hbfl translate policy.checkpoint=RUN/policy.ckpt input=text.de output=text.en
        cat text.de | hbfl translate policy.checkpoint=RUN/policy.ckpt > text.en

      policy.checkpoint=RUN      a run's folder: the system that validated best, reranked or not
      policy.name=NAME           a hub name or folder, with data.source_lang= and data.target_lang=
      reward._target_=mine.comet choose among the beam's outputs by a function of your own
      estimator.checkpoint=FILE  choose among the beam's outputs by this estimator's reward
      estimator.rank_penalty=    what each rank below the beam's first costs, in units of reward
      policy.beam_size=          1 is greedy; the default is the model's own
      policy.max_length_ratio=   outputs stop at this many tokens per source token, plus 10
      precision=                 32, int8, or auto: bf16 where the hardware has it; the last two
                                 are faster, and change some translations
      accelerator=               auto, cpu or gpu
