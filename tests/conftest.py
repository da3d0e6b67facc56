import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the repository."""
    root = Path(os.environ.get("HBFL_TEST_DATA", SHARED))
    if not root.is_dir():
        pytest.skip(f"no real data in {root}; set HBFL_TEST_DATA")
    return root


@dataclass
class Finished:
    folder: Path
    code: int
    stdout: str
    stderr: str

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(scope="session")
def hbfl(tmp_path_factory, cache_dir):
    """Run a command through the real command line, outside the checkout."""

    def run(command, *overrides, check=True, cwd=None, env=None):
        cwd = cwd or tmp_path_factory.mktemp(command)
        folder = cwd / "run"
        where = "hydra.sweep.dir" if "-m" in overrides else "hydra.run.dir"
        done = subprocess.run(
            [sys.executable, "-m", f"hbfl.{command}", *map(str, overrides), f"{where}={folder}"],
            cwd=cwd,
            env=os.environ | {"HBFL_CACHE": str(cache_dir)} | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stderr
        return Finished(folder, done.returncode, done.stdout, done.stderr)

    return run
