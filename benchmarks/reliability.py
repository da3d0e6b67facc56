"""Time alpha beside the krippendorff package, and the whole command on small and large files.

python -m benchmarks.reliability DATA/wmt17-da-deen/ratings.csv.gz
"""

import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import krippendorff
import numpy as np
import pandas as pd

from benchmarks.race import time_command
from hbfl.agreement.alpha import alpha
from hbfl.feedback.read import read_ratings


def ours(table: pd.DataFrame) -> float:
    first = table.drop_duplicates(["rater", "unit"])
    return alpha(first["unit"].to_numpy(), first["value"].to_numpy())


def package(table: pd.DataFrame) -> float:
    """At its best: counts rather than a rater matrix, and only the items that can be compared."""
    first = table.drop_duplicates(["rater", "unit"])
    shared = first[first.duplicated("unit", keep=False)]
    counts = shared.groupby(["unit", "value"]).size().unstack(fill_value=0)
    return krippendorff.alpha(value_counts=counts.to_numpy(), value_domain=counts.columns)


def compare_alpha(path: Path) -> None:
    table = read_ratings(path).table[["rater", "unit", "value"]]
    seconds = {ours: [], package: []}
    for _ in range(5):
        for function, times in seconds.items():
            start = time.perf_counter()
            function(table)
            times.append(time.perf_counter() - start)
    assert abs(ours(table) - package(table)) < 1e-9
    fast, slow = map(median, seconds.values())
    print(f"alpha: hbfl {fast * 1e3:.1f} ms, krippendorff {slow * 1e3:.0f} ms, {slow / fast:.0f}x")


def simulate(path: Path, rows: int) -> Path:
    """Continuous scores by 1,000 simulated raters, about four per item, a tenth of them repeats."""
    random = np.random.default_rng(0)
    raters, items = random.integers(1000, size=rows), random.integers(rows // 4, size=rows)
    raters[-rows // 10 :], items[-rows // 10 :] = raters[: rows // 10], items[: rows // 10]
    scores = random.normal(size=rows // 4)[items] + random.normal(size=rows)
    pd.DataFrame({"rater": raters, "item": items, "rating": scores}).to_csv(path, index=False)
    return path


def time_file(path: Path, folder: Path, *overrides: str) -> None:
    settings = [f"ratings.path='{path}'", f"hydra.run.dir={folder / 'run'}", *overrides]
    seconds, gigabytes = time_command("reliability", *settings)
    print(f"{path.name} {' '.join(overrides)}: {seconds:.1f} s, {gigabytes:.2f} GB")


if __name__ == "__main__":
    real = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        time_file(real, folder)
        for rows in (1_000, 100_000, 1_000_000):
            time_file(path := simulate(folder / f"simulated-{rows}.csv", rows), folder)
        time_file(path, folder, "ratings.level=ordinal")
    compare_alpha(real)  # last: on Linux a child inherits its parent's peak memory
