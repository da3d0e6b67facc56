"""Running contenders in turn on the same work. It needs only the standard library, as peers do.

Each contender is a process that calls `lap` between pieces of work. Only one runs at a time.
"""

import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # TRL would report each run
ROOT = Path(__file__).resolve().parents[1]
_started = None


def lap(amount=1):
    """Report the time since the last call, in which `amount` was done, and wait for our turn."""
    global _started
    seconds = None if _started is None else time.perf_counter() - _started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        peak = torch.cuda.max_memory_allocated() / 1e9
    print("lap", json.dumps([seconds, amount, peak]), file=sys.__stdout__, flush=True)
    if not sys.stdin.readline():
        os._exit(0)
    _started = time.perf_counter()


def worker(function, python=sys.executable, **arguments):
    """The command that calls `function`, which is MODULE.NAME under benchmarks."""
    module, name = f"benchmarks.{function}".rsplit(".", 1)
    code = f"import json, sys, {module} as m; m.{name}(**json.loads(sys.argv[1]))"
    return [str(python), "-c", code, json.dumps(arguments, default=str)]


@dataclass
class Score:
    seconds: float = 0.0
    amount: float = 0.0
    gigabytes: float = 0.0

    @property
    def rate(self):
        return self.amount / self.seconds


def race(title, unit, commands, laps, warm_up=1):
    """Print each contender's rate, and how many times as fast hbfl is."""
    scores, jobs = {name: Score() for name in commands}, {}
    with TemporaryFile("w+") as errors:

        def finish_lap(job):
            for line in job.stdout:
                if line.startswith("lap "):
                    return json.loads(line[4:])
            errors.seek(0)
            sys.exit(f"{job.args} stopped:\n{errors.read()}")

        for name, command in commands.items():
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            jobs[name] = subprocess.Popen(command, cwd=ROOT, text=True, **pipes)
            finish_lap(jobs[name])
        for number in range(warm_up + laps):
            for name, job in jobs.items():
                print(file=job.stdin, flush=True)
                seconds, amount, scores[name].gigabytes = finish_lap(job)
                if number >= warm_up:
                    scores[name].seconds += seconds
                    scores[name].amount += amount
        for job in jobs.values():
            job.communicate()

    print(title)
    for name, score in scores.items():
        ratio = (
            ""
            if name == "hbfl"
            else f"  hbfl is {next(iter(scores.values())).rate / score.rate:.2f}x"
        )
        print(
            f"  {name:<20}{score.rate:>12,.3f} {unit}  {score.gigabytes:5.2f} GB{ratio}", flush=True
        )


def time_command(command, *overrides):
    """Seconds and peak gigabytes of one hbfl command."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    job = subprocess.Popen([sys.executable, "-m", f"hbfl.{command}", *map(str, overrides)], **quiet)
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(job.args)}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
