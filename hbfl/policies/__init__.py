"""Translation models behind one interface, with sampling and search written once against it."""

from hbfl.policies.base import Policy
from hbfl.policies.gru import GruPolicy
from hbfl.policies.hf.policy import HfPolicy
from hbfl.policies.translation import translate

__all__ = ["GruPolicy", "HfPolicy", "Policy", "load_policy", "translate"]


load_policy = Policy.load
