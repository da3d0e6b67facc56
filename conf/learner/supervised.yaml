# Ceiling: fine-tuning on the references of data.adapt.train.
objective:
  _target_: hbfl.learners.objectives.likelihood
learns_from: references
