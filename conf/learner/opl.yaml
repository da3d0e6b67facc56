# Off-policy learning from the log of rated translations.
objective:
  _target_: hbfl.learners.objectives.opl
learns_from: ratings
lr: ${policy.lr.off_policy}
