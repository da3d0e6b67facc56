# The score-function gradient per token, with rewards standardised among a source's samples.
objective:
  _target_: hbfl.learners.objectives.grpo
min_k: 2
