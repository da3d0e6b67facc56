"""An estimator's features. Those of frozen encoders outlive the job, for a sweep to share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from hbfl.feedback.targets import distinct_texts
from hbfl.io import PROGRESS, digest_texts
from hbfl.kernels.linear import inference
from hbfl.models.tensor_files import saved_part
from hbfl.rewards import Estimator
from hbfl.rewards.quality import Values
from hbfl.runs import track, warn
from hbfl.runs.cache import StageCache
from hbfl.runs.console import interleaved
from hbfl.training.devices import autocast

_PART = 512  # pairs between two saves


@dataclass(frozen=True)
class FeatureCache:
    estimator: Estimator
    cache: StageCache
    key: object  # None for features that no other job could use
    precision: object  # by Lightning's names

    def features(
        self, texts: pd.DataFrame, parts: Sequence[pd.DataFrame], title: str = ""
    ) -> Tensor:
        """For each `source` and `text`. They come from `parts`, which are stored one by one."""
        if self.key is None:
            with self._reading():
                return self._featurize(texts)
        parts = [part for part in parts if len(part)]
        groups = list(map(distinct_texts, parts))
        titles = [title or ("synthetic negatives" if "kind" in p else "rated texts") for p in parts]
        stored = pd.concat(groups, ignore_index=True).drop_duplicates().reset_index()
        rows = torch.tensor(texts.merge(stored, on=["source", "text"])["index"].to_numpy())
        return torch.cat(list(map(self._stored, groups, titles, strict=True)))[rows]

    def reward(self, sources: Sequence[str], translations: Sequence[str]) -> Tensor:
        texts = pd.DataFrame({"source": sources, "text": translations})
        part = texts.rename(columns={"text": "translation"})
        features = self.features(texts, [part], "cases for the audit")
        return self.estimator.rewards(features)

    def _stored(self, texts: pd.DataFrame, title: str) -> Tensor:
        key = {"encoder": self.key, "texts": digest_texts(texts.to_numpy().flat)}
        key["bf16"] = "bf16" in str(self.precision)
        compute = partial(self._compute_in_parts, texts, f"Encoding {len(texts):,} {title}")
        return torch.from_numpy(self.cache.array("features", key, compute))

    def _compute_in_parts(self, texts: pd.DataFrame, title: str, folder: Path) -> Values:
        order = texts["source"].str.len().to_numpy().argsort(kind="stable")
        parts = [texts.iloc[order[start : start + _PART]] for start in range(0, len(order), _PART)]
        with self._reading():
            found = {
                n: saved_part(folder / PROGRESS, n, partial(self._featurize, parts[n]))
                for n in track(interleaved(range(len(parts))), title)
            }
        return torch.cat([found[n] for n in sorted(found)])[torch.tensor(order.argsort())].numpy()

    def _featurize(self, texts: pd.DataFrame) -> Tensor:
        return self.estimator.featurize(texts["source"].tolist(), texts["text"].tolist())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        estimator, before = self.estimator, self.estimator.cut_texts
        with inference(), autocast(estimator.device, self.precision):
            yield
        if cut := estimator.cut_texts - before:
            warn(f"{cut} texts are too long: the estimator reads only their start.")
