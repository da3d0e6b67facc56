"""Translation models behind one interface, with sampling and search written once against it."""

from pathlib import Path
from typing import cast

from hbfl.modeling import checkpoint
from hbfl.policies.base import Policy
from hbfl.policies.gru import GruPolicy
from hbfl.policies.hf import HfPolicy
from hbfl.policies.translation import translate

__all__ = ["GruPolicy", "HfPolicy", "Policy", "load_policy", "translate"]


def load_policy(path: str | Path) -> Policy:
    return cast(Policy, checkpoint.load(Path(path), Policy.kind))
