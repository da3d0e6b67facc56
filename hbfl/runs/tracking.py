"""Where curves, tables and results go: plain CSV files, and W&B."""

import csv
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

lazy import pandas as pd
lazy import wandb

from hbfl.io import PROGRESS, UserError, write_lines
lazy from hbfl.io.tables import write_table

Results = dict[str, float | int | bool | str | None]


class Tracker:
    """Records nothing, which suits commands without curves and calls from a notebook."""

    def log(self, metrics: Mapping[str, float], step: int) -> None: ...

    def table(self, name: str, table: pd.DataFrame) -> None: ...

    def image(self, name: str, path: Path) -> None: ...

    def finish(self, results: Results, failed: bool) -> None: ...


class CsvTracker(Tracker):
    def __init__(self, folder: Path) -> None:
        self.folder, self.path = folder, folder / "metrics.csv"
        self.resumed = (folder / PROGRESS).exists() and self.path.exists()
        self.file = self.path.open("a" if self.resumed else "w", buffering=1, newline="")
        self.writer = csv.writer(self.file)
        if not self.file.tell():
            self.writer.writerow(["step", "name", "value"])

    def log(self, metrics: Mapping[str, float], step: int) -> None:
        self.writer.writerows((step, name, value) for name, value in metrics.items())

    def table(self, name: str, table: pd.DataFrame) -> None:
        write_table(self.folder / "tables" / f"{name}.csv", table)

    def finish(self, results: Results, failed: bool) -> None:
        self.file.close()
        if self.resumed and not failed:  # the steps since the last save were logged twice
            lines = [line for line in self.path.read_text().splitlines() if line.count(",") == 2]
            latest = {line.rpartition(",")[0]: line for line in lines}
            write_lines(self.path, latest.values())


class WandbTracker(CsvTracker):
    """One W&B run. Offline, it lives wholly in `folder` and opens no outside connection."""

    def __init__(self, folder: Path, config: dict[str, Any], offline: bool, **names: Any) -> None:
        if offline:
            os.environ["WANDB_ERROR_REPORTING"] = "false"
        os.environ["WANDB_SILENT"] = "true"
        os.environ["WANDB_DATA_DIR"] = os.environ["WANDB_CACHE_DIR"] = str(folder / "wandb")
        # wandb is imported at its first use, and reads the environment then.
        try:
            if not offline and not wandb.login(prompt=False):
                raise UserError("logger.offline=false needs a W&B key: run `wandb login` first.")
            self.run = wandb.init(
                dir=folder,
                config=config,
                mode="offline" if offline else "online",
                settings=wandb.Settings(console="off"),
                **names,
            )
        except wandb.Error as error:
            raise UserError(f"W&B did not start: {error}") from error
        super().__init__(folder)
        self.run.define_metric("*", step_metric="step")

    def log(self, metrics: Mapping[str, float], step: int) -> None:
        super().log(metrics, step)
        self.run.log({**metrics, "step": step})

    def table(self, name: str, table: pd.DataFrame) -> None:
        super().table(name, table)
        self.run.log({name: wandb.Table(dataframe=table)})

    def image(self, name: str, path: Path) -> None:
        self.run.log({name: wandb.Image(str(path))})

    def finish(self, results: Results, failed: bool) -> None:
        super().finish(results, failed)
        # `wandb leet` shows only what is in the history.
        self.run.log({name: v for name, v in results.items() if isinstance(v, int | float)})
        self.run.summary.update(results)
        self.run.finish(exit_code=int(failed))
        wandb.teardown()  # so that the next job of a sweep gets its own folders
