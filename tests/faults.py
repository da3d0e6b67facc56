"""Kill the demo at random moments, and compare each restart with an unbroken run.

python tests/faults.py 20
"""

import shutil
import signal
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from launch import Command

from hbfl.policies import load_policy


def run(folder, kills, overrides=(), separately=False):
    """Kill one run so many times or, `separately`, so many runs once. Returns a line per kill."""

    def start(name):
        (folder / name).mkdir(exist_ok=True)
        words = ["+experiment=rl_pairwise", "cache_dir=cache", "logger=csv", *overrides]
        return Command("train", words, folder / name, {})

    def outcome(job):
        assert job.wait().code == 0, job.stderr
        weights = load_policy(job.folder / "policy.ckpt").state_dict().values()
        return (job.folder / "test.hyp").read_text(), [w.tolist() for w in weights], job.results

    job = start("unbroken")
    began, expected = time.monotonic(), outcome(job)
    seconds, random, report = time.monotonic() - began, Random(0), []
    for number in range(kills):
        job = start("broken")
        time.sleep(seconds / kills * (number + random.random() if separately else 1))
        if job.process.is_alive():
            job.stop(signal.SIGKILL)
        report.append(job.stderr)
        if separately:
            assert outcome(start("broken")) == expected, job.stderr
            shutil.rmtree(folder / "broken")
            print(
                f"{number + 1}: equal after a kill at: {job.stderr.splitlines()[-1:]}", flush=True
            )
    if not separately:
        job = start("broken")
        assert outcome(job) == expected, job.stderr
        report.append(job.stderr)
    return report


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        run(Path(name), int(sys.argv[1]), sys.argv[2:], separately=True)
