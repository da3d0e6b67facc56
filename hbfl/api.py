"""The commands as a Python function, which takes DataFrames in place of files."""

import importlib
import json
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import hydra
import pandas as pd
from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, open_dict, read_write

from hbfl.cli.arguments import quoted
from hbfl.cli.command import CONF, launch_job
from hbfl.io import digest_texts, provenance, write_text
from hbfl.io.tables import Table
from hbfl.runs import Results, read_results
from hbfl.runs.cache import StageCache


def run(command: str, folder: str | PathLike[str], settings: Mapping[str, Any]) -> Results:
    """Run one job in `folder`, with settings by their keys, and return its results."""
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        located = [f"cache_dir={_value(v, None)}" for k, v in settings.items() if k == "cache_dir"]
        cache = StageCache(Path(hydra.compose("cache", located).cache_dir).expanduser())
        words = [f"{key}={_value(value, cache)}" for key, value in settings.items()]
        words.append(f"hydra.run.dir={quoted(str(folder))}")
        config = hydra.compose(command, words, return_hydra_config=True)
        with provenance.recording():
            job = importlib.import_module(f"hbfl.cli.{command}").COMMAND
            launch_job(_as_running(config, Path(folder)), job)
    return {} if settings.get("dry_run") else read_results(Path(folder))


def _value(value: Any, cache: StageCache | None) -> str:
    """In Hydra's grammar."""
    if isinstance(value, pd.DataFrame) and cache:
        value = _stored(value, cache)
    if isinstance(value, list | tuple):
        return f"[{','.join(_value(part, cache) for part in value)}]"
    if isinstance(value, str | PathLike):
        return (
            str(value) if str(value).isidentifier() and str(value).isascii() else quoted(str(value))
        )
    return json.dumps(value)


def _stored(frame: pd.DataFrame, cache: StageCache) -> Path:
    """A run records its inputs, so a DataFrame becomes a file, named by its content."""
    records = Table.of(frame).rows.to_dict("records")
    text = "".join(json.dumps(record, default=str) + "\n" for record in records)
    key = {"content": digest_texts([text])}
    return cache.fetch("tables", key, lambda f: write_text(f / "table.jsonl", text)) / "table.jsonl"


def _as_running(config: DictConfig, folder: Path) -> DictConfig:
    """What Hydra's own launcher does before a job."""
    with read_write(config.hydra), open_dict(config):
        config.hydra.mode, config.hydra.runtime.output_dir = RunMode.RUN, str(folder.resolve())
        HydraConfig.instance().set_config(config)
        config = config.copy()
    with open_dict(config):
        del config["hydra"]
    return config
