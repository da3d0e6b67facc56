# Contrastive preference optimisation: the best of a beam's outputs against the worst.
objective:
  _target_: hbfl.learners.objectives.cpo
  beta: 0.1
learns_from: n_best
temperature: 1
min_k: 2
