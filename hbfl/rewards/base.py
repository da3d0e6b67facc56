"""The reward interface, and the estimator interface behind the default reward."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from hbfl.io import UserError
from hbfl.kernels.linear import inference
from hbfl.models.checkpoint import CheckpointedModel

# From sources and their translations to one number each; higher is better.
Reward = Callable[[Sequence[str], Sequence[str]], Tensor | Sequence[float]]
Weights = Mapping[str, Tensor]


def collect(reward: Reward, sources: Sequence[str], translations: Sequence[str]) -> Tensor:
    """Call a reward, which may be the user's own, and check what comes back."""
    given = reward(sources, translations)
    try:
        values = torch.as_tensor(given, dtype=torch.float32).detach()
    except (TypeError, ValueError) as error:
        raise UserError(f"The reward returned {given!r:.60}, not a list of numbers.") from error
    if values.shape != (len(sources),) or not values.isfinite().all():
        raise UserError(
            f"The reward must return one finite number for each of the {len(sources)} "
            f"translations, but returned {given!r:.60}."
        )
    return values


class Scale(NamedTuple):
    """Where rewards should lie: for ratings, their mean and standard deviation."""

    centre: float
    unit: float


class Estimator(CheckpointedModel):
    """A learned reward rhat(x, y). It never sees a reference.

    Whatever training cannot change is in `featurize`, which therefore runs once per text.
    """

    kind = "estimator"
    cut_texts = 0  # how many texts so far were longer than the estimator can read

    @abstractmethod
    def featurize(self, sources: Sequence[str], translations: Sequence[str]) -> Tensor:
        """[N, ...], on the CPU"""

    @abstractmethod
    def forward(self, features: Tensor) -> Tensor:
        """Rewards [N]. Each depends on its own row only."""

    def calibrate(self, features: Tensor, scale: Scale) -> None:
        """See the training features once, before training."""

    def adequacy(self, features: Tensor) -> Tensor | None:
        """A measure [N] of quality that needs no training, if the features hold one."""
        return None

    def ignore_style(self) -> None:
        """Stop rewarding the rated text's words and register, if that can be done."""

    def penalty(self) -> Tensor | float:
        """The negative log prior of the weights, to be added once to the sum of all losses."""
        return 0.0

    def score(self, sources: Sequence[str], translations: Sequence[str]) -> Tensor:
        """The reward [N] of each translation. Needs eval mode, which `load_estimator` sets."""
        return self._score(sources, translations, [{}])[0]

    def score_with_control(self, sources: Sequence[str], translations: Sequence[str]) -> Tensor:
        """[2, N]: the rewards, and those that permuted ratings give, from the same features."""
        return self._score(sources, translations, [{}, self.control_weights])

    @inference()
    def _score(
        self, sources: Sequence[str], translations: Sequence[str], heads: list[Weights]
    ) -> Tensor:
        if isinstance(sources, str) or isinstance(translations, str):
            raise TypeError("sources and translations must be lists of sentences, not strings.")
        if len(sources) != len(translations):
            raise UserError(f"{len(translations)} translations for {len(sources)} sources.")
        if not len(sources):
            return torch.zeros(len(heads), 0)
        pairs = list(zip(sources, translations, strict=True))
        row = {pair: i for i, pair in enumerate(dict.fromkeys(pairs))}
        features = self.featurize([x for x, _ in row], [y for _, y in row])
        rows = [row[pair] for pair in pairs]
        return torch.stack([self.rewards(features, weights)[rows] for weights in heads])

    @torch.no_grad()
    def rewards(self, features: Tensor, weights: Weights | None = None) -> Tensor:
        """With `weights` in place of the estimator's own, if they are given."""
        moved = {name: weight.to(self.device) for name, weight in (weights or {}).items()}
        call = partial(torch.func.functional_call, self, moved) if moved else self
        with torch.autocast(self.device.type, enabled=False):  # close rewards must not round equal
            return torch.cat([call(part.to(self.device)) for part in features.split(128)]).cpu()
