# Ceiling: sentence chrF against the references of data.adapt.train.
_target_: hbfl.rewards.ceilings.SentenceMetric
metric: chrf
