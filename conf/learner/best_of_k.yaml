# Supervised training on each source's best sample.
objective:
  _target_: hbfl.learners.objectives.best_of_k
min_k: 2
