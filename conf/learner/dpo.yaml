# @package _global_
# Direct preference optimisation on the rated pairs, with no estimator.
learner:
  objective:
    _target_: hbfl.learners.objectives.dpo
    beta: 0.1
  learns_from: preferences

ratings: {feedback: pairwise}
