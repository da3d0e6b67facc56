"""Checkpoints of every released format must keep opening. Never regenerate the stored files.

They hold tiny random models; expected.json has what each gave for one sentence when it was saved.
A later format has files only for the architectures that it changed.
"""

import json
from pathlib import Path

import pytest
import torch

from hbfl.data.tokens import Tokens
from hbfl.models.checkpoint import FORMAT
from hbfl.policies import load_policy
from hbfl.policies.scoring import log_probs
from hbfl.rewards import load_estimator

SOURCE, TRANSLATION = ["Das Kind sieht die Bank."], ["The child sees the bench."]


def answer(path):
    if path.stem in ("bilstm_cnn", "encoder"):
        return load_estimator(path).score(SOURCE, TRANSLATION).item()
    policy = load_policy(path)
    target = Tokens.pad(policy.target_ids(TRANSLATION))
    return log_probs(policy, policy.source_batch(SOURCE), torch.tensor([0]), target).item()


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_checkpoints_give_what_they_gave(version):
    folder = Path(__file__).parent / "stored" / f"format-{version}"
    found = {path.stem: answer(path) for path in folder.glob("*.ckpt")}
    assert found == pytest.approx(json.loads((folder / "expected.json").read_text()), rel=1e-4)
