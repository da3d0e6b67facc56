"""Damaged and hostile files, a full disk, limits, provenance and the cache command."""

import gzip
import hashlib
import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import tiny
import torch

from hbfl.io.errors import UserError
from hbfl.io.reading import read_lines
from hbfl.policies import load_policy
from hbfl.runs.cache import StageCache

STORED = Path(__file__).parent / "stored" / "format-1"


@pytest.mark.parametrize("fault", ["empty", "cut", "one bit", "other tensors", "missing weight"])
def test_a_damaged_checkpoint_is_named(tmp_path, fault):
    policy, path = tiny.gru(), tmp_path / "policy.ckpt"
    policy.save(path)
    raw, content = bytearray(path.read_bytes()), torch.load(path)
    raw[raw.index(policy.embedding.weight.detach().numpy().tobytes())] ^= 1
    path.write_bytes({"empty": b"", "cut": raw[:-99]}.get(fault, raw))
    if fault in ("other tensors", "missing weight"):
        del content["weights"]["output_bias"]
        torch.save(content if fault == "missing weight" else [torch.ones(1)], path)
    with pytest.raises(UserError, match=r"policy\.ckpt is damaged"):
        load_policy(path)


def test_a_checkpoint_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"format": Trap()}, path := tmp_path / "policy.ckpt")
    with pytest.raises(UserError, match="not an hbfl checkpoint"):
        load_policy(path)
    assert not (tmp_path / "ran").exists()

    content = torch.load(STORED / "hf.ckpt")
    config = json.loads(content["files"]["config.json"].numpy().tobytes())
    config |= {"attn_implementation": "absent", "auto_map": {"AutoConfig": "absent.Config"}}
    content["files"]["config.json"] = torch.tensor(list(json.dumps(config).encode())).byte()
    torch.save(content, path)
    assert "absent" not in str(vars(load_policy(path).model.config))


def test_a_full_disk_loses_nothing(hbfl, own_files, tmp_path):
    job = ["train", *own_files, "reward=constant", "skip_checks=language"]
    run = hbfl(*job, cwd=tmp_path, env={"DISK_SIZE": "20000"}, check=False)
    assert run.stderr.splitlines()[-1].startswith("Error: Cannot write") and run.code == 1
    assert not list(run.folder.rglob(".hbfl-draft*")) and "Traceback" not in run.stderr
    assert hbfl(*job, cwd=tmp_path).results["steps"] == 2


def test_a_run_that_diverges_keeps_its_last_good_policy(hbfl, own_files, tmp_path):
    job = ["learner=supervised", "data.adapt.train=dev", "learner.lr=1e30", "trainer.max_steps=9"]
    run = hbfl("train", *own_files, *job, cwd=tmp_path, check=False)
    assert run.code == 1 and "The best policy so far is in" in run.stderr
    assert all(w.abs().max() < 100 for w in load_policy(run.folder / "policy.ckpt").parameters())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("reliability ratings.path=huge.csv logger=csv", "over 1 GB"),
        ("reliability ratings.path=huge.csv.gz logger=csv", "over 1 GB"),
        ("translate policy.checkpoint=absent input=line", "line 2: over 1,000,000 characters"),
        ("evaluate hypotheses=words references=words", "TER"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_time_and_memory(tmp_path, command, message):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(5 * 10**9)
    (tmp_path / "huge.csv.gz").write_bytes(gzip.compress(bytes(10**7)) * 500)
    (tmp_path / "line").write_text("Short.\n" + "word " * 300_000)
    (tmp_path / "words").write_text("word " * 50_000)
    capped = f"ulimit -d 700000 -t 20; OMP_NUM_THREADS=1 exec {sys.executable} -m hbfl {command}"
    done = subprocess.run(["bash", "-c", capped], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1 and done.stderr.startswith("Error: ") and message in done.stderr


def test_odd_lines_never_shift_a_translation(hbfl, experiment, tmp_path):
    policy, plain = experiment("baseline").folder / "policy.ckpt", tiny.SOURCES[0]
    lines = [plain, "", "Das\u2028Kind\x85sieht\fdie\rBank.", "   ", "Kind " * 20_000, plain]
    (tmp_path / "in").write_bytes("\n".join(lines).encode())
    run = hbfl("translate", f"policy.checkpoint={policy}", "input=in", "output=out", cwd=tmp_path)
    output = (tmp_path / "out").read_text().splitlines()
    assert list(map(bool, output)) == [bool(line.strip()) for line in lines]
    assert output[0] == output[-1] and run.results["cut_sources"] == 1


def test_a_run_records_what_it_was_made_from_and_opens_no_connection(hbfl, own_files, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import os, sys\n"
        "def watch(event, args):  # W&B talks to its own helper through a socket file\n"
        "    if event == 'socket.connect' and isinstance(args[1], tuple): open('connected', 'w')\n"
        "sys.addaudithook(watch)\n"
        "assert os.environ['WANDB_ERROR_REPORTING'] == 'false'\n"
        "def reward(sources, texts): return list(map(len, texts))\n"
    )
    run = hbfl("train", *own_files, "reward._target_=mine.reward", "logger=wandb", cwd=tmp_path)
    record = json.loads((run.folder / "provenance.json").read_text())
    assert record["packages"]["torch"] == version("torch")
    for name in "train.de", "test.en", "mbart50/model/model.safetensors":
        assert record["files"][name] == hashlib.sha256((tmp_path / name).read_bytes()).hexdigest()
    assert (
        "tok:13a" in run.results["signature/bleu"] and len(read_lines(run.folder / "test.hyp")) == 8
    )
    assert not (tmp_path / "connected").exists()


def test_pruning_deletes_old_stages_and_nothing_else(hbfl, tmp_path):
    cache = StageCache(tmp_path)
    old, used = (
        cache.fetch("stage", {"n": n}, lambda f: (f / "x").write_text("x")) for n in (1, 2)
    )
    (mine := tmp_path / "stage" / "mine").mkdir()
    for folder in old, used, mine:
        os.utime(folder, (0, 0))
    cache.fetch("stage", {"n": 2}, None)
    assert old.name in hbfl("cache", f"cache_dir={tmp_path}").stdout and old.exists()
    assert hbfl("cache", f"cache_dir={tmp_path}", "prune=30").results["pruned"] == 1
    assert [folder.exists() for folder in (old, used, mine)] == [False, True, True]

    def compute(draft):
        assert hbfl("cache", f"cache_dir={tmp_path}", "prune=0").results["stages"] == 1

    assert cache.fetch("stage", {"n": 3}, compute).exists() and mine.exists() and not used.exists()
