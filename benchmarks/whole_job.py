"""The tutorial from a cold cache: python -m benchmarks.whole_job DATA FOLDER CHECKOUT ...

Each checkout runs on one thread, and is charged its CPU time. All train on simulated ratings of the
first one's study. Measurements stay in FOLDER, so an interrupted race carries on. Linux only.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks.tutorial_inputs import write_ratings, write_texts

MODEL, LANGUAGES = "google/flan-t5-small", "data.source_lang=de data.target_lang=en"
COMMANDS = {
    "study": f"sources=../text/train.de policies={MODEL} {LANGUAGES} raters=3 items=400",
    "train": f"+experiment=recommended data=custom ratings.path=../ratings.csv {LANGUAGES} "
    f"policy=hf policy.name={MODEL} policy.beam_size=1 learner=rloo trainer.max_steps=50 "
    "data.adapt.train=../text/train data.adapt.valid=../text/dev data.adapt.test=../text/test "
    "cache_dir=cache",
    "score": "estimator.checkpoint={estimator} input=../pairs.csv output=scored.csv",
    "evaluate": "hypotheses=../hypotheses references=../references",
}
STAGE = re.compile(r"^(Translating|Fitting|Imitating|Adapting) ")


def write_inputs(data, folder):
    write_texts(data, folder, dev=("tst2010", 400), test=("tst2011", 600))
    rated = pd.read_csv(data / "wmt17-da-deen/ratings.csv.gz")
    rated.drop_duplicates("source")[:2000].to_csv(folder / "pairs.csv", index=False)
    lines = rated.sample(50_000, replace=True, random_state=0)
    for name, column in ("hypotheses", "translation"), ("references", "reference"):
        numbered = (f"{text} {number}\n" for number, text in enumerate(lines[column]))
        (folder / name).write_text("".join(numbered))


def measure(checkout, command, folder):
    """The stages of a command, each with the CPU seconds at its start and its peak gigabytes."""
    estimator = next(folder.glob("cache/estimator/*/estimator.ckpt"), None)
    words = shlex.split(f"{COMMANDS[command].format(estimator=estimator)} hydra.run.dir={command}")
    env = os.environ | {"PYTHONPATH": str(checkout), "OMP_NUM_THREADS": "1"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    job = subprocess.Popen(
        [sys.executable, "-m", f"hbfl.{command}", *words], cwd=folder, env=env, **streams
    )
    process, stages = Path(f"/proc/{job.pid}"), [["Starting", 0.0, 0.0]]
    with (folder / f"{command}.log").open("w", buffering=1) as log:
        for line in job.stdout:
            log.write(line)
            if stage := STAGE.search(line):
                peak = re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())
                ticks = sum(map(int, (process / "stat").read_text().split()[13:15]))
                stages[-1][2] = int(peak[1]) * 1024 / 1e9
                stages.append([stage[1], ticks / os.sysconf("SC_CLK_TCK"), 0.0])
                (process / "clear_refs").write_text("5")  # resets the peak
    _, status, usage = os.wait4(job.pid, 0)
    if status:
        sys.exit(f"{command} failed: see {log.name}")
    stages[-1][2] = usage.ru_maxrss * 1024 / 1e9
    return [*stages, ["", usage.ru_utime + usage.ru_stime, 0.0]]


def race(data, folder, checkouts):
    if not (folder / "references").exists():
        write_inputs(data, folder)
    for command in COMMANDS:
        for checkout in checkouts:
            record = folder / checkout.name / f"{command}.json"
            if not record.exists():
                record.parent.mkdir(exist_ok=True)
                record.write_text(json.dumps(measure(checkout, command, record.parent)))
            if not (folder / "ratings.csv").exists():
                write_ratings(data, folder, record.parent / "study")
            stages = pd.DataFrame(json.loads(record.read_text()), columns=["stage", "s", "GB"])
            total = f"{stages['s'].max():.0f} s, {stages['GB'].max():.2f} GB"
            print(f"{command}, {checkout.name}: {total}")
            print(stages.assign(s=stages["s"].diff().shift(-1))[:-1].round(2), flush=True)


if __name__ == "__main__":
    data, folder, *checkouts = (Path(word).resolve() for word in sys.argv[1:])
    race(data, folder, checkouts)
