"""The jobs under a run or sweep folder, named by the settings that differ among them."""

from dataclasses import dataclass
from io import StringIO
from pathlib import Path

import pandas as pd

from hbfl.io import UserError
from hbfl.io.tables.read import unmark
from hbfl.runs import Results, read_results
from hbfl.runs.folder import read_overrides

_INCIDENTAL = ("seed", "hydra", "logger", "cache_dir", "sweep", "metrics")


@dataclass(frozen=True)
class StoredRun:
    folder: Path
    overrides: dict[str, str]  # those that tell it from the other jobs, the seed aside
    results: Results  # empty if it failed, or is still running

    def label(self, without: str = "") -> str:
        parts = (
            value if key == "experiment" else f"{key}={value}"
            for key, value in self.overrides.items()
            if key != without
        )
        return " ".join(parts) or "default"

    def table(self, name: str) -> pd.DataFrame:
        """A table that the job logged, as text, without the marks that keep formulas inert."""
        path = self.folder / "tables" / f"{name}.csv"
        if not path.exists():
            return pd.DataFrame()
        return unmark(pd.read_csv(path, dtype=str, keep_default_na=False))

    def curves(self) -> pd.DataFrame:
        path = self.folder / "metrics.csv"
        curves = pd.read_csv(path if path.exists() else StringIO("step,name,value"))
        return curves.replace({"name": {"valid/merit": "valid/guarded_reward"}})  # of format 1


def find_jobs(root: Path) -> list[StoredRun]:
    logs = (log for log in root.rglob("*.log") if log.stem in ("train", "reliability", "evaluate"))
    folders = {log.parent for log in logs if (log.parent / ".hydra" / "overrides.yaml").exists()}
    if not folders:
        raise UserError(f"There is no run of train, reliability or evaluate in {root}.")
    given = {f: _overrides(f) for f in sorted(folders, key=lambda f: (len(str(f)), f))}
    keys = dict.fromkeys(key for overrides in given.values() for key in overrides)
    telling = [k for k in keys if k == "experiment" or len({o.get(k) for o in given.values()}) > 1]
    return [
        StoredRun(
            folder,
            {key: overrides[key] for key in telling if key in overrides},
            read_results(folder) if (folder / "results.json").exists() else {},
        )
        for folder, overrides in given.items()
    ]


def _overrides(folder: Path) -> dict[str, str]:
    pairs = (word.lstrip("+").partition("=") for word in read_overrides(folder))
    return {key: value for key, _, value in pairs if key.partition(".")[0] not in _INCIDENTAL}
