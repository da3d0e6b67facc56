import math

import pytest
import torch
from pytorch_lightning import LightningModule
from pytorch_lightning.accelerators import CPUAccelerator

from hbfl.data.batching import ResumableDataModule, ShuffledBatches, loader
from hbfl.io.errors import UserError
from hbfl.runs.tracking import Tracker
from hbfl.training.fit import CheckpointSelection, fit
from hbfl.training.trainer import make_trainer


def test_a_trainer_takes_one_device_of_several(monkeypatch):
    monkeypatch.setattr(CPUAccelerator, "auto_device_count", staticmethod(lambda: 2))
    assert make_trainer({"accelerator": "cpu", "devices": "auto"}).num_devices == 2
    assert make_trainer({"accelerator": "cpu"}).num_devices == 1


class Climber(LightningModule):
    """Its weight rises by 1 a step, and validates best at `peak`."""

    monitor, maximize = "valid/distance", False

    def __init__(self, peak, scale=1.0):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(()))
        self.peak, self.scale, self.seen = peak, scale, []

    def training_step(self, rows):
        self.seen.append(rows)
        return -self.weight * self.scale

    def validation_step(self, _):
        self.log("valid/distance", (self.weight - self.peak).abs(), batch_size=1)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=1)


class Rows(ResumableDataModule):
    def __init__(self):
        super().__init__()
        self.batches = ShuffledBatches(range(13), [1] * 13, 4, seed=0)

    def train_dataloader(self):
        return loader(self.batches, list)

    def val_dataloader(self):
        return loader([[0]], list)


class Recorder(Tracker):
    def __init__(self):
        self.steps = []

    def log(self, metrics, step):
        self.steps += [step] * ("valid/distance" in metrics)


def run(module, tracker=None, **options):
    trainer = {"max_steps": 9, "val_check_interval": 2, "accelerator": "cpu"}
    tracker = tracker or Tracker()
    return fit(module, Rows(), trainer, tracker, CheckpointSelection(**options), title="")


@pytest.mark.parametrize("peak", [0, 4, 9])
def test_the_best_weights_are_kept_be_they_the_first_or_the_last(peak):
    module, tracker = Climber(peak), Recorder()
    assert run(module, tracker) == (9, peak)
    assert module.weight.item() == peak
    assert tracker.steps == [0, 2, 4, 6, 8, 9]


def test_patience_stops_the_run():
    assert run(Climber(2), patience=2) == (6, 2)


def test_without_validation_the_last_weights_are_reported_as_kept():
    trainer = {"max_steps": 3, "limit_val_batches": 0, "accelerator": "cpu"}
    assert fit(Climber(0), Rows(), trainer, Tracker(), CheckpointSelection(), title="") == (3, 3)


def test_an_untrained_start_need_not_compete():
    assert run(Climber(0), keep_start=False) == (9, 2)


def test_without_keep_best_the_last_weights_stay():
    module = Climber(0)
    assert run(module, keep_best=False) == (9, 9)
    assert module.weight.item() == 9


def test_each_epoch_has_full_batches_in_a_new_order():
    run(module := Climber(9))
    epochs = [[row for rows in module.seen[i : i + 3] for row in rows] for i in (0, 3, 6)]
    assert [len(set(epoch)) for epoch in epochs] == [12, 12, 12]
    assert epochs[0] != epochs[1] != epochs[2]


def test_a_loss_that_is_not_finite_stops_the_run():
    module = Climber(4)
    module.on_train_batch_end = lambda *_: (
        len(module.seen) == 7 and setattr(module, "scale", math.nan)
    )
    with pytest.raises(UserError, match="loss is nan at step 8"):
        run(module)
    assert module.weight.item() == 4


def test_the_average_is_what_validates_and_what_is_kept():
    # Weights of 1, 2, ..., n have the mean (n + 1) / 2, and training itself goes on from n.
    module = Climber(3.5)
    assert run(module, averaging=0.99) == (9, 6)
    assert module.weight.item() == pytest.approx(3.5)
    run(module := Climber(0), averaging=0.99, keep_best=False)
    assert module.weight.item() == pytest.approx(5)
