"""Checkpoints of every released format must keep opening. Never regenerate the stored files.

They hold tiny random models; expected.json has what each gave for one sentence when it was saved.
"""

import json
from pathlib import Path

import pytest
import torch

from hbfl.data.batching import Tokens
from hbfl.modeling.checkpoint import FORMAT
from hbfl.policies import load_policy
from hbfl.policies.sampling import log_probs
from hbfl.rewards import load_estimator

SOURCE, TRANSLATION = ["Das Kind sieht die Bank."], ["The child sees the bench."]


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_checkpoints_give_what_they_gave(version):
    folder = Path(__file__).parent / "stored" / f"format-{version}"
    found = {}
    for name in ("gru", "hf"):
        policy = load_policy(folder / f"{name}.ckpt")
        target = Tokens.pad(policy.target_ids(TRANSLATION))
        found[name] = log_probs(
            policy, policy.encode_texts(SOURCE), torch.tensor([0]), target
        ).item()
    for name in ("bilstm_cnn", "encoder"):
        found[name] = load_estimator(folder / f"{name}.ckpt").score(SOURCE, TRANSLATION).item()
    assert found == pytest.approx(json.loads((folder / "expected.json").read_text()), rel=1e-4)
