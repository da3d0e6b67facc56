"""Defaults follow from what was given, and from the device that there is."""

import json

import pytest
import tiny
import torch
import transformers

from hbfl.io.errors import UserError
from hbfl.policies import HfPolicy
from hbfl.training import devices
from hbfl.training.devices import find_device


def as_run(run):
    return json.loads((run.folder / "settings.json").read_text())


def test_a_checkpoint_brings_the_rates_of_its_kind(hbfl, own_files, tmp_path):
    HfPolicy.pretrained(str(tmp_path / "mbart50/model"), "de", "en").save(tmp_path / "hf.ckpt")
    job = [word for word in own_files if not word.startswith("policy")]
    job += ["policy.checkpoint=hf.ckpt", "reward=constant"]
    assert (
        "the checkpoint decides"
        in hbfl("train", *job, "policy=gru", cwd=tmp_path, check=False).stderr
    )
    run = hbfl("train", *job, cwd=tmp_path)
    assert as_run(run)["learner"]["lr"] == 2e-4 and run.results["device"] == "cpu"
    assert "Device: cpu" in run.stderr


@pytest.mark.parametrize(
    ("overrides", "data", "estimator"),
    [
        ("ratings.path=absent", "demo", "EncoderEstimator"),
        ("ratings.path=absent data.adapt.train=absent", "custom", "EncoderEstimator"),
        ("ratings.path=absent estimator=bilstm_cnn", "demo", "BiLstmCnn"),
        ("ratings.path=absent estimator.model.filters=2", "demo", "BiLstmCnn"),
        ("data.adapt.train=absent data=demo", "demo", "BiLstmCnn"),
    ],
)
def test_own_files_bring_the_defaults_for_own_files(hbfl, overrides, data, estimator):
    settings = as_run(hbfl("train", *overrides.split(), "logger=csv", check=False))
    assert (
        settings["data"]["name"] == data and estimator in settings["estimator"]["model"]["_target_"]
    )


def test_pre_training_with_lora_leaves_the_other_weights(hbfl, own_files, tmp_path):
    corpora = ["data.pretrain.train=dev", "data.pretrain.valid=dev", "pretrain.lr=0.01"]
    run = hbfl("train", *own_files, "stage=pretrain", "policy.lora=2", *corpora, cwd=tmp_path)
    before, after = (
        transformers.AutoModelForSeq2SeqLM.from_pretrained(folder).state_dict()
        for folder in (tmp_path / "mbart50/model", run.folder / "model")
    )
    changed = {name for name in before if not before[name].equal(after[name])}
    assert changed and not any("embed" in name or "norm" in name for name in changed)


def test_a_gpu_behind_an_old_driver_gets_one_line(monkeypatch, capsys):
    def fail():
        raise RuntimeError(
            "The NVIDIA driver on your system is too old (found version 12020). Please"
        )

    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "init", fail)
    with pytest.raises(UserError, match=r"too old.*Update the driver"):
        find_device(accelerator="gpu")
    assert devices.usable_accelerator("auto") == find_device().type == "cpu"
    assert capsys.readouterr().err.count("Running on the CPU") == 1


def test_a_full_gpu_gets_one_line(hbfl, own_files, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import torch\ndef full(x, y): raise torch.OutOfMemoryError('CUDA out of memory. Tried')"
    )
    run = hbfl("train", *own_files, "reward._target_=mine.full", cwd=tmp_path, check=False)
    assert run.stderr.splitlines()[-1].startswith("Error: The GPU is out of memory")


def test_attention_never_goes_to_cudnn(tmp_path):
    policy, allowed = HfPolicy.pretrained(str(tiny.save_model("marian", tmp_path)), "de", "en"), []
    layer = policy.train().model.get_encoder().layers[0]
    layer.register_forward_hook(lambda *_: allowed.append(torch.backends.cuda.cudnn_sdp_enabled()))
    policy.encode(policy.source_batch(["Kind"]))
    assert allowed == [False] and torch.backends.cuda.cudnn_sdp_enabled()
