"""Any of the metrics as a torchmetrics `Metric`."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torchmetrics import Metric
from torchmetrics.utilities.data import dim_zero_cat

from hbfl.metrics.scorer import Scorer, Statistics


class CorpusMetric(Metric):
    """A corpus score from 0 to 100."""

    full_state_update = False
    rows: list[Tensor]

    def __init__(self, scorer: Scorer, **options: Any) -> None:
        super().__init__(**options)
        self.scorer = scorer
        self.add_state("rows", default=[], dist_reduce_fx="cat")

    def update(self, translations: Sequence[str], references: Sequence[str]) -> None:
        rows = self.scorer.statistics(translations, references)
        self.rows.append(torch.tensor(rows, dtype=torch.float64))

    def compute(self) -> Tensor:
        return torch.tensor(self.scorer.score(self.statistics.sum(0).tolist()), dtype=torch.float64)

    @property
    def statistics(self) -> Statistics:
        return dim_zero_cat(self.rows).cpu().numpy()
