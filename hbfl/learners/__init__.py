"""Bandit learning: objectives on plain tensors, and the modules that train a policy on them."""

from hbfl.learners.off_policy import OffPolicyLearner, PreferenceLearner, SupervisedLearner
from hbfl.learners.on_policy import NBestLearner, OnPolicyLearner

_ALL = OnPolicyLearner, NBestLearner, OffPolicyLearner, PreferenceLearner, SupervisedLearner
LEARNERS = {learner.learns_from: learner for learner in _ALL}
