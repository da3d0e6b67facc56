"""`python -m hbfl.NAME` in a process that is forked with the libraries imported."""

import json
import multiprocessing
import os
import resource
import runpy
import signal
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

# The server searches no folder of ours, and passes over a module that it cannot find.
os.environ["PYTHONPATH"] = os.pathsep.join(
    [str(Path(__file__).parent), *filter(None, [os.getenv("PYTHONPATH")])]
)
_server = multiprocessing.get_context("forkserver")
_server.set_forkserver_preload(["preload"])

# For the demo: an estimator that is good enough, and models that merely run.
BRIEF = ["estimator.trainer.max_epochs=4", "estimator.control=false", "rerank=false", "logger=csv"]
SHORT = [*BRIEF, "trainer.max_steps=20", "learner.lr=6e-4", "policy.beam_size=1"]
SHORT += ["imitation.trainer.max_steps=10", "safeguards.averaging=0.5"]
SMALL = ["policy.model.embedding=16", "policy.model.hidden=16", "policy.beam_size=1"]
SMALL += ["policy.max_length_ratio=0.1", "estimator.audit_cases=5", "rerank=false"]
SMALL += ["estimator.model.hidden=4", "estimator.model.filters=2", "skip_checks=learnable"]
SMALL += ["estimator.control=false", "estimator.model.embedding=8"]


class Command:
    """Starts at once. `wait` gives it a `code`, `stdout` and `stderr`."""

    def __init__(self, name, overrides, cwd, env, stdin="", folder=True):
        self.folder, self.streams = cwd / "run", TemporaryDirectory()
        Path(self.streams.name, "0").write_text(stdin)
        sweeps = any(word == "-m" or word.startswith("+sweep") for word in overrides)
        words = [f"hydra.{'sweep' if sweeps else 'run'}.dir={self.folder}"] * folder + overrides
        self.process = _server.Process(
            target=_main, args=(name, words, cwd, env, self.streams.name)
        )
        self.process.start()

    def wait_for(self, text):
        while text not in self.stderr:
            assert self.process.is_alive(), self.stderr
            time.sleep(0.01)

    def stop(self, number):
        os.kill(self.process.pid, number)
        return self.wait()

    def wait(self):
        self.process.join()
        self.code = self.process.exitcode
        return self

    @property
    def stdout(self):
        return Path(self.streams.name, "1").read_text()

    @property
    def stderr(self):
        path = Path(self.streams.name, "2")
        return path.read_text() if path.exists() else ""

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())


def _use_hub(address, cache):
    """The library has read its environment already. Without a mock hub, there is none at all."""
    from huggingface_hub import constants
    from transformers.utils import hub

    constants.HF_HUB_OFFLINE = not address
    if address:
        constants.HF_HUB_ETAG_TIMEOUT = 10
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        constants.ENDPOINT, constants.HUGGINGFACE_CO_URL_TEMPLATE = address, template
        constants.HF_HUB_CACHE, hub.hf_api().endpoint = cache, address


def _main(name, words, cwd, env, streams):
    if size := env.get("DISK_SIZE"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(size), int(size)))
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    os.chdir(cwd)
    os.environ.update(env)
    _use_hub(env.get("HUB"), env.get("HUB_CACHE"))
    for number in range(3):
        os.dup2(os.open(f"{streams}/{number}", os.O_RDWR | os.O_CREAT), number)
    sys.argv = [name, *words]
    sys.stdin = os.fdopen(0)
    sys.path.insert(0, str(cwd))
    try:
        runpy.run_module(f"hbfl.{name}", run_name="__main__", alter_sys=True)
    finally:
        for worker in multiprocessing.active_children():  # joblib's, which a normal exit would end
            worker.terminate()
