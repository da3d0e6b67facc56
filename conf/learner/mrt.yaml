# Minimum risk training, which compares the k samples of each source.
objective:
  _target_: hbfl.learners.objectives.mrt
  alpha: 0.005
min_k: 2
