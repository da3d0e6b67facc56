"""Two launchers on loopback, as two nodes: python tests/nodes.py

They must make the update of one process, and a run whose second node is killed must end as an
unbroken one. It takes minutes, as each of its processes imports PyTorch anew.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import tiny
import torch
from torch.testing import assert_close

from hbfl.io import write_lines
from hbfl.policies import load_policy

JOB = ["policy.name=model", "learner=supervised", "safeguards=none", "data.batch_size=5"]
JOB += ["data.adapt.train=train", "data.adapt.valid=dev", "policy.max_length_ratio=0.1"]
JOB += ["trainer.max_steps=200", "trainer.val_check_interval=200", "trainer.accelerator=cpu"]
JOB += ["optimizer=adam", "optimizer._target_=torch.optim.SGD", "learner.lr=0.01"]
JOB += ["logger=csv", "cache_dir=cache"]


def start(run):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = ["--master-addr=127.0.0.1", f"--master-port={probe.getsockname()[1]}"]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", *address]
    job = ["-m", "hbfl.train", *JOB, "trainer.num_nodes=2", f"hydra.run.dir={run}"]
    return [subprocess.Popen([*launcher, f"--node-rank={node}", *job]) for node in (0, 1)]


def weights(folder):
    return torch.nn.utils.parameters_to_vector(load_policy(f"{folder}/policy.ckpt").parameters())


def main():
    tiny.save_causal("llama", Path())
    for name, rows in ("train", slice(8, None)), ("dev", slice(8)):
        write_lines(Path(f"{name}.de"), tiny.SOURCES[rows])
        write_lines(Path(f"{name}.en"), tiny.REFERENCES[rows])
    subprocess.run([sys.executable, "-m", "hbfl.train", *JOB, "hydra.run.dir=one"], check=True)
    first, second = start("two")
    while not Path("two/progress/adapt.pt").exists():
        assert first.poll() is None
        time.sleep(0.01)
    for process in [*psutil.Process(second.pid).children(), second]:
        process.kill()
    assert first.wait() and not Path("two/results.json").exists()
    assert [node.wait() for node in start("two")] == [0, 0]
    assert "Resuming after step" in Path("two/train.log").read_text()
    assert_close(weights("two"), weights("one"), atol=1e-4, rtol=1e-4)
    print(f"Largest difference: {(weights('two') - weights('one')).abs().max():.1e}")


if __name__ == "__main__":
    os.environ |= {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    with TemporaryDirectory() as folder:
        os.chdir(folder)
        main()
