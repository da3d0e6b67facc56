"""The page that a training run writes of itself."""

from pathlib import Path

import pandas as pd

from hbfl.reporting import tables
from hbfl.reporting.page import render
from hbfl.reporting.runs import StoredRun
from hbfl.reporting.summary import changed_sentences
from hbfl.reporting.terminal import SIMULATED
from hbfl.runs import Results

_TABLES = {
    "scores": tables.score_table,
    "reranked": tables.reranked_table,
    "audit": tables.audit_table,
    "damage": tables.damage_table,
    "alpha": tables.alpha_table,
}


def run_page(folder: Path, results: Results) -> str:
    texts = {name: table(results) for name, table in _TABLES.items()}
    audited, tested = bool(texts["audit"].rows), bool(texts["scores"].rows)
    return render(
        "run.html",
        banner=SIMULATED if results.get("simulated") else None,
        verdict=results["verdict"],
        caveat=tables.caveat(results),
        tables={
            name: pd.DataFrame(t.rows, columns=t.header) for name, t in texts.items() if t.rows
        },
        calibration=audited and (folder / "calibration.png").read_bytes(),
        changes=changed_sentences(StoredRun(folder, {}, results)) if tested else pd.DataFrame(),
    )
