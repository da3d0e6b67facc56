# The score-function gradient, with a source's other samples as each one's baseline.
objective:
  _target_: hbfl.learners.objectives.rloo
min_k: 2
