# The score-function gradient.
objective:
  _target_: hbfl.learners.objectives.reinforce
