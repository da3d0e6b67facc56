"""An estimator's features. Those of frozen encoders outlive the job, for a sweep to share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd
import torch
from torch import Tensor

from hbfl.feedback.targets import distinct_texts
from hbfl.modeling.products import inference
from hbfl.rewards import Estimator
from hbfl.rewards.quality import Values
from hbfl.runs.cache import StageCache, digest_texts
from hbfl.runs.console import warn


@dataclass(frozen=True)
class FeatureCache:
    estimator: Estimator
    cache: StageCache
    key: Mapping[str, object] | None  # None for features that no other job could use
    bf16: bool

    def features(self, texts: pd.DataFrame, parts: Sequence[pd.DataFrame]) -> Tensor:
        """For each `source` and `text`. They come from `parts`, which are stored one by one."""
        if self.key is None:
            return torch.from_numpy(self._compute(texts))
        groups = [distinct_texts(part) for part in parts if len(part)]
        stored = pd.concat(groups, ignore_index=True).drop_duplicates().reset_index()
        rows = torch.tensor(texts.merge(stored, on=["source", "text"])["index"].to_numpy())
        return torch.cat([self._stored(group) for group in groups])[rows]

    def reward(self, sources: Sequence[str], translations: Sequence[str]) -> Tensor:
        texts = pd.DataFrame({"source": sources, "text": translations})
        features = self.features(texts, [texts.rename(columns={"text": "translation"})])
        return self.estimator.rewards(features)

    def _stored(self, texts: pd.DataFrame) -> Tensor:
        key = {"encoder": self.key, "bf16": self.bf16, "texts": digest_texts(texts.to_numpy().flat)}
        return torch.from_numpy(self.cache.array("features", key, lambda: self._compute(texts)))

    def _compute(self, texts: pd.DataFrame) -> Values:
        estimator, before = self.estimator, self.estimator.cut_texts
        with inference(), torch.autocast(estimator.device.type, torch.bfloat16, self.bf16):
            features = estimator.featurize(texts["source"].tolist(), texts["text"].tolist())
        if cut := estimator.cut_texts - before:
            warn(f"{cut} texts are too long: the estimator reads only their start.")
        return features.numpy()
