"""An interrupted run ends where an unbroken one does."""

import random
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import faults
import numpy as np
import pandas as pd
import pytest
import tiny
import torch
from launch import SMALL
from pytorch_lightning import LightningModule
from test_fit import Rows

from hbfl.data.token_store import TokenStore
from hbfl.io.errors import UserError
from hbfl.policies import translate, translation
from hbfl.runs.tracking import Tracker
from hbfl.training import resume
from hbfl.training.fit import CheckpointSelection, fit


class Killed(Exception):
    pass


class Wanderer(LightningModule):
    """Its path depends on the data, all random generators, a buffer, Adam and a schedule."""

    monitor, maximize = "valid/distance", False

    def __init__(self, life=None):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(4))
        self.register_buffer("total", torch.zeros(()))
        self.life, self.batches = life, 0

    def training_step(self, rows):
        if self.batches == self.life:
            raise Killed
        self.batches += 1
        self.total += rows[0] / 20
        goal = torch.tensor(rows) + torch.randn(4) + random.random() + np.random.rand() + self.total
        return (self.weight - goal).square().sum()

    def validation_step(self, _):
        self.log("valid/distance", (self.weight.mean() - 2).abs(), batch_size=1)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), 0.8)
        decay = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.5, 12)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": decay, "interval": "step"}}


def wander(state, life=None, options=None, upstream="", **choice):
    module = Wanderer(life)
    options = {"accelerator": "cpu"} | (options or {"max_steps": 11, "val_check_interval": 2})
    choice = CheckpointSelection(**choice)
    fitted = fit(
        module,
        Rows(),
        options,
        Tracker(),
        choice,
        progress=state and resume.ProgressIO(state, upstream),
    )
    return (*fitted, module.weight.tolist()), module.batches


@pytest.mark.parametrize(
    ("options", "choice"),
    [
        (None, {"keep_best": False}),
        (None, {"averaging": 0.5, "patience": 2}),
        ({"max_epochs": 3}, {"keep_best": False}),
        ({"max_epochs": 4, "val_check_interval": 0.7}, {"patience": 1}),
        ({"max_epochs": 3, "accumulate_grad_batches": 2}, {"keep_best": False, "averaging": 0.5}),
    ],
)
def test_a_run_killed_at_any_batch_ends_as_an_unbroken_one(tmp_path, options, choice):
    expected, batches = wander(None, None, options, **choice)
    for life in range(batches):
        state = tmp_path / f"{life}.pt"
        with pytest.raises(Killed):
            wander(state, life, options, **choice)
        found, rest = wander(state, None, options, **choice)
        assert found == expected
        assert life + rest - batches < (options or {}).get("accumulate_grad_batches", 1)
    assert wander(state, None, options, **choice) == (expected, 0)


def test_a_slow_run_saves_by_the_clock(tmp_path, monkeypatch):
    monkeypatch.setattr(resume, "_SECONDS", 0)
    options = {"max_steps": 40, "limit_val_batches": 0}
    with pytest.raises(Killed):
        wander(tmp_path / "state.pt", 3, options)
    assert wander(tmp_path / "state.pt", None, options)[1] == 37


@pytest.mark.parametrize("version", range(1, resume.FORMAT + 1))
@pytest.mark.parametrize(("name", "rest"), [("state.pt", 6), ("state.finished", 0)])
def test_stored_progress_still_resumes(tmp_path, version, name, rest):
    """Never regenerate these files. They are of this run: after five batches, and finished."""
    shutil.copy(Path(__file__).parent / "stored" / f"progress-{version}" / name, tmp_path)
    (*steps, weights), batches = wander(tmp_path / "state.pt", averaging=0.5)
    (*unbroken, expected), _ = wander(None, averaging=0.5)
    assert (steps, batches) == (unbroken, rest) and weights == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("life", [5, None])
def test_progress_is_tied_to_what_it_began_from(tmp_path, life):
    with suppress(Killed):
        wander(tmp_path / "state.pt", life, upstream="a")
    with pytest.raises(UserError, match="began from another policy"):
        wander(tmp_path / "state.pt", upstream="b")
    assert wander(tmp_path / "state.pt", upstream="a")[0] == wander(None)[0]


def test_damaged_progress_says_what_to_do(tmp_path):
    (tmp_path / "state.pt").write_bytes(b"PK")
    with pytest.raises(UserError, match=r"state\.pt is damaged.*Delete it"):
        wander(tmp_path / "state.pt")


def test_tokenising_carries_on_after_a_torn_write(tmp_path):
    path = tmp_path / "ids.bin"
    TokenStore.extend(path, 1000, [[[1, 2], [3]]])
    for file, torn in (path, b"\x07\x00\x08"), (path.with_suffix(".lengths"), b"\x02"):
        file.write_bytes(file.read_bytes() + torn)
    assert TokenStore.count(path) == 2
    TokenStore.extend(path, 1000, [[[999, 5, 6]]])
    assert TokenStore(path, 1000).batch([0, 1, 2]).unpad() == [[1, 2], [3], [999, 5, 6]]


def test_translating_repeats_only_the_missing_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(translation, "_BATCH_TOKENS", 60)
    policy, sources, searches = tiny.gru(), tiny.SOURCES[:12], []
    expected = translate(policy, sources, progress=tmp_path)
    (tmp_path / "part-1.pt").unlink()
    search = translation.beam_search
    monkeypatch.setattr(translation, "beam_search", lambda *a: searches.append(a) or search(*a))
    assert translate(policy, sources, progress=tmp_path) == expected and len(searches) == 1


@pytest.mark.slow
def test_the_demo_survives_being_killed_in_each_stage(tmp_path):
    short = [*SMALL, "pretrain.trainer.max_epochs=2", "estimator.trainer.max_epochs=4"]
    report = faults.run(tmp_path, 4, [*short, "trainer.max_steps=20", "safeguards.keep_best=false"])
    assert sum("Resuming after" in line for line in report) >= 2


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_its_folder(hbfl, own_files, tmp_path, stop):
    job = ["train", *own_files, "reward=constant", "trainer.max_steps=20", "data.adapt.valid=train"]
    job += ["trainer.val_check_interval=5", "safeguards=default", "safeguards.patience=null"]
    run = hbfl(*job, cwd=tmp_path, wait=False)
    run.wait_for("step     5")
    assert run.stop(stop).code == 128 + stop and "Traceback" not in run.stderr
    assert "other settings" in hbfl(*job, "seed=2", cwd=tmp_path, check=False).stderr

    text = (path := tmp_path / "train.de").read_text()
    path.write_text(f"{text}One more.\n")
    assert "train.de has changed" in hbfl(*job, cwd=tmp_path, check=False).stderr
    path.write_text(text)
    assert "Resuming after" in hbfl(*job, cwd=tmp_path).stderr
    curves = pd.read_csv(run.folder / "metrics.csv").query("name == 'train/reward'")
    assert curves["step"].tolist() == list(range(1, 21))
    assert not (run.folder / "progress").exists()
