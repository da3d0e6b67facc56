import gc
import os
from pathlib import Path

import pandas as pd
import pytest
import tiny
from launch import BRIEF, SHORT, Command

from hbfl.data.demo.files import write_demo
from hbfl.io.writing import write_lines

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_xdist_setupnodes():
    os.environ.setdefault("OMP_NUM_THREADS", "1")  # the workers already fill the cores


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also run the tests marked long")


def pytest_collection_modifyitems(config, items):
    for item in items:
        if item.get_closest_marker("long") and not config.getoption("long"):
            item.add_marker(pytest.mark.skip(reason="starts several interpreters; add --long"))
        if "hbfl" in item.fixturenames:
            item.add_marker("slow")
    gc.freeze()  # or each collection walks through all the libraries


def pytest_unconfigure():
    gc.unfreeze()  # or Triton's bindings complain of leaks


@pytest.fixture(scope="session")
def shared():
    """The folder of real data, which is not part of the repository."""
    root = Path(os.environ.get("HBFL_TEST_DATA", SHARED))
    if not root.is_dir():
        pytest.skip(f"no real data in {root}; set HBFL_TEST_DATA")
    return root


@pytest.fixture(scope="session")
def cache_dir(tmp_path_factory):
    """Parallel workers share it, as a sweep's jobs do."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture(scope="session")
def hbfl(tmp_path_factory, cache_dir):
    """Run a command through the real command line, outside the checkout."""

    def run(name, *overrides, check=True, wait=True, cwd=None, env=None, stdin="", folder=True):
        cwd, env = (
            cwd or tmp_path_factory.mktemp(name),
            {"HBFL_CACHE": str(cache_dir)} | (env or {}),
        )
        command = Command(name, list(map(str, overrides)), cwd, env, stdin, folder)
        if wait:
            assert command.wait().code == 0 or not check, command.stderr
        return command

    return run


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    write_demo(folder := tmp_path_factory.mktemp("demo"))
    return folder


@pytest.fixture(scope="session")
def experiment(hbfl):
    """The finished run of an experiment on the demo."""
    finished = {}

    def run(name):
        if name not in finished:
            extra = SHORT if name.startswith(("rl", "opl", "recommended")) else BRIEF
            if name == "rl_pairwise":  # the one with all defaults of search and reranking
                extra = [*extra, "policy.beam_size=null", "rerank=true", "estimator.control=true"]
            finished[name] = hbfl("train", f"+experiment={name}", *extra)
        return finished[name]

    return run


@pytest.fixture
def own_files(tmp_path, demo):
    """German to English, with no references for training, on tiny pretrained models."""
    for split, start in ("train", 0), ("dev", 8), ("test", 16):
        write_lines(tmp_path / f"{split}.de", tiny.SOURCES[start : start + 8])
        if split != "train":
            write_lines(tmp_path / f"{split}.en", tiny.REFERENCES[start : start + 8])
    pd.read_csv(demo / "cardinal.csv")[:300].to_csv(tmp_path / "ratings.csv", index=False)
    for family in ("mbart50", "encoder"):
        (tmp_path / family).mkdir()
        tiny.save_model(family, tmp_path / family)
    return [
        *["data=custom", "ratings.path=ratings.csv"],
        *["data.adapt.train=train", "data.adapt.valid=dev", "data.adapt.test=test"],
        *["policy=hf", "policy.name=mbart50/model", "estimator.name=encoder/model"],
        *["estimator.trainer.max_steps=5", "trainer.max_steps=2", "safeguards=none", "logger=csv"],
        *["policy.beam_size=1", "policy.max_length_ratio=0.2"],  # random models never stop
        *["estimator.damage.rated=20", "estimator.damage.samples=4", "estimator.audit_cases=4"],
        *["estimator.cross_validate_below=0", "estimator.control=false", "skip_checks=learnable"],
    ]
