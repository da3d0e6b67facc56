"""Race hbfl against its peers: python -m benchmarks DATA [JOB ...]"""

import argparse
import json
import subprocess
import sys
import venv
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.race import ROOT, race, time_command, worker

FLAN = "google/flan-t5-small"
PINNED = ["-c", ROOT / "constraints.txt"]
PEERS = {
    "trl": [*PINNED, "trl==1.21.1", "peft", "sacrebleu"],
    "joey": ["joeynmt==2.3.0", "importlib_metadata", "torch==2.16.0"],
    "ct2": [*PINNED, "ctranslate2", "transformers", "torch", "sentencepiece"],
}
CT2_TYPES = {"32-true": "float32", "int8": "int8"}  # it has no bf16 on a CPU
# Vocabulary, sizes, beam and laps of policy=gru and policy=gru_paper.
GRUS = {
    "small": (8000, {"embedding": 128, "hidden": 192}, 5, 20),
    "paper": (30_000, {"embedding": 500, "hidden": 1024}, 10, 4),
}


class Benchmarks:
    def __init__(self, options, folder):
        self.data, self.options, self.folder = options.data.resolve(), options, folder
        self.work = folder / "work.json"

    def rl_step(self):
        for name, model, prompt, ratio in self._models():
            self._prepare("rl_step", data=self.data, model=model, work=self.work)
            for precision in self.options.precisions:
                settings = ["data=custom", "policy=hf", f"policy.name={model}", "learner.lr=1e-7"]
                settings += [f"data.adapt.{part}={self.folder}/test" for part in ("valid", "test")]
                settings += [f"data.adapt.train={self.folder}/train", "safeguards=none"]
                settings += ["data.exclude_test=false"]
                settings += ["reward=chrf", "reward._target_=benchmarks.ours.TimedChrf"]
                settings += [f"policy.max_length_ratio={ratio}", f"trainer.precision={precision}"]
                same = {"model": model, "prompt": prompt, "ratio": ratio, "precision": precision}
                for title, own, peer in self._rl_peers(work=self.work, **same):
                    scratch = self._scratch(f"{Path(model).name}-{precision}-{title}")
                    ours = [sys.executable, "-m", "hbfl.train", *settings, *own, *scratch]
                    title = f"{title}, {name}, {precision}"
                    race(title, "steps/s", {"hbfl": ours} | peer, self.options.laps)

    def translation(self):
        for name, model, prompt, ratio in self._models():
            limit = int(50 * ratio)
            for width, size, batch_size in (1, 256, 64), (4, 128, 32):
                same = {"model": model, "work": self.work, "limit": limit}
                self._prepare("sentences", data=self.data, size=size, **same)
                theirs = same | {"width": width, "prompt": prompt, "batch_size": batch_size}
                commands = {}
                for precision in [*self.options.precisions, "int8"]:
                    suffix = "" if precision == "32-true" else f", {precision}"
                    commands[f"hbfl{suffix}"] = worker(
                        "ours.translation", precision=precision, width=width, **same
                    )
                    if precision != "int8":
                        commands[f"generate{suffix}"] = worker(
                            "peers.huggingface.translation", precision=precision, **theirs
                        )
                    if model == FLAN and (kind := CT2_TYPES.get(precision)):
                        commands[f"CTranslate2{suffix}"] = worker(
                            "peers.ctranslate.translation",
                            self._peer("ct2"),
                            precision=kind,
                            **theirs,
                        )
                race(f"Beam {width}, {name}", "sentences/s", commands, 1)

    def gru(self):
        python, bpe = self._peer("joey"), self.folder / "bpe"
        for name, (vocabulary, sizes, width, laps) in GRUS.items():
            same = {"bpe": bpe, "sizes": sizes, "work": self.work}
            self._prepare("gru", data=self.data, bpe=bpe, vocabulary=vocabulary, work=self.work)
            commands = {
                "hbfl": worker("ours.gru_training", precision="32-true", **same),
                "Joey NMT": worker("peers.joey.gru_training", python, **same),
            }
            if "bf16-mixed" in self.options.precisions:  # Joey NMT has none on a CPU
                commands["hbfl, bf16"] = worker("ours.gru_training", precision="bf16-mixed", **same)
            race(f"GRU training, {name}", "tokens/s", commands, laps)

            self._prepare("sentences", data=self.data, work=self.work, size=16 * laps)
            same |= {"width": width, "ratio": 0.5}
            commands = {
                "hbfl": worker("ours.gru_search", precision="32-true", **same),
                "Joey NMT": worker("peers.joey.gru_search", python, batch_size=32, **same),
            }
            race(f"GRU beam {width}, {name}", "sentences/s", commands, 2)

    def rewards(self):
        self._prepare("rewards", data=self.data, work=self.work)
        for metric in "chrf", "bleu":
            commands = {
                "hbfl": worker("ours.rewards", work=self.work, metric=metric),
                "sacrebleu": worker(
                    "peers.sentence_metrics.rewards", work=self.work, metric=metric
                ),
            }
            race(f"Sentence {metric}", "sentences/s", commands, 100)

    def sweep(self):
        """On the demo's generated text and simulated raters."""
        job = ["+experiment=rl_pairwise", "trainer.max_steps=5"]
        job += ["pretrain.trainer.max_epochs=1", "estimator.trainer.max_epochs=1"]
        values = ["0.3", "0.4", "0.5", "0.6", "0.8", "1.0"]
        swept = ["-m", *job, f"learner.temperature={','.join(values)}", *self._scratch("sweep")]
        together = time_command("train", *swept)[0]
        apart = sum(
            time_command("train", *job, f"learner.temperature={value}", *self._scratch(value))[0]
            for value in values
        )
        stages = [path.parent.name for path in self.folder.glob("sweep/cache/*/*/")]
        print(f"Six jobs: {together:.0f} s as a sweep, {apart:.0f} s cold, {apart / together:.2f}x")
        print(f"  The sweep computed: {', '.join(sorted(stages))}")

    def scale(self):
        for pairs in 590_000, 5_900_000:
            prefix = self.folder / "generated"
            self._prepare("generated_corpus", data=self.data, prefix=prefix, pairs=pairs)
            seconds, gigabytes = time_command(
                "train",
                *["+experiment=pretrain", "data=custom", f"data.pretrain.train={prefix}"],
                f"data.pretrain.valid={self.data}/iwslt14-deen/dev2010",
                *["trainer.max_steps=50", *self._scratch(str(pairs))],
            )
            print(f"{pairs:,} generated pairs and 50 steps: {seconds:.0f} s, {gigabytes:.2f} GB")

    def _models(self):
        """With each one's prompt and length limit. The random model always runs to its limit."""
        if "flan" in self.options.models:
            yield "Flan-T5-small", FLAN, "translate German to English: ", 2.0
        if "marian" in self.options.models:
            self._prepare("marian", folder=self.folder / "marian", tokenizer=FLAN)
            yield "random Marian", str(self.folder / "marian"), "", 0.5
        if "llm" in self.options.models:
            self._prepare("prompt", model=self.options.llm, work=self.work)
            yield self.options.llm, self.options.llm, json.loads(self.work.read_text()), 2.0

    def _rl_peers(self, **same):
        """For each race: its title, hbfl's settings, and the peer's command."""
        if same["model"] != self.options.llm:
            yield "MRT", [], {"transformers": worker("peers.huggingface.rl_step", **same)}
            return
        for title, rank in ("GRPO", None), ("GRPO with LoRA", 16):
            peer = worker("peers.trl_grpo.rl_step", self._peer("trl"), lora=rank, **same)
            yield title, ["learner=grpo", f"policy.lora={json.dumps(rank)}"], {"TRL": peer}

    def _prepare(self, function, **arguments):
        command = worker(f"work.{function}", **arguments)
        subprocess.run(command, cwd=ROOT, check=True, capture_output=True)

    def _scratch(self, name):
        folder = self.folder / name
        return [
            f"cache_dir={folder}/cache",
            f"hydra.run.dir={folder}/run",
            f"hydra.sweep.dir={folder}/run",
            "logger=csv",
        ]

    def _peer(self, name):
        """The Python of a peer's own environment, which is made on first use."""
        folder = self.options.peers.resolve() / name
        python = folder / "bin" / "python"
        if not (folder / "ready").exists():
            venv.create(folder, with_pip=True)
            subprocess.run([python, "-m", "pip", "install", "-q", *PEERS[name]], check=True)
            (folder / "ready").touch()
        return python


if __name__ == "__main__":
    jobs = [name for name in vars(Benchmarks) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with the WMT and TED layout")
    parser.add_argument("jobs", nargs="*", default=jobs, help=", ".join(jobs))
    parser.add_argument("--precisions", nargs="+", default=["32-true"], help="32-true, bf16-mixed")
    parser.add_argument("--models", nargs="+", default=["flan", "marian", "llm"])
    parser.add_argument("--llm", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--laps", type=int, default=4, help="RL steps to time")
    parser.add_argument(
        "--peers", type=Path, default=ROOT / ".peers", help="for their environments"
    )
    options = parser.parse_args()
    for job in options.jobs:
        with TemporaryDirectory() as folder:
            getattr(Benchmarks(options, Path(folder)), job)()
