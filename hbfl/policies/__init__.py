"""Translation models behind one interface, with sampling and search written once against it."""

from pathlib import Path

from hbfl.policies.base import Policy
from hbfl.policies.gru import GruPolicy
from hbfl.policies.hf.causal import CausalPolicy
from hbfl.policies.hf.policy import HfPolicy
from hbfl.policies.hf.seq2seq import Seq2SeqPolicy
from hbfl.policies.translation import translate

__all__ = [
    "CausalPolicy",
    "GruPolicy",
    "HfPolicy",
    "Policy",
    "Seq2SeqPolicy",
    "load_policy",
    "named_policy",
    "translate",
]


load_policy = Policy.load


def named_policy(name: str, source_lang: str, target_lang: str) -> Policy:
    """From a checkpoint or a run's folder, or else a Hugging Face model for these languages."""
    path = Path(name).expanduser()
    if (path / "policy.ckpt").is_file():
        return load_policy(path / "policy.ckpt")
    if path.suffix == ".ckpt":
        return load_policy(path)
    return HfPolicy.pretrained(name, source_lang, target_lang)
