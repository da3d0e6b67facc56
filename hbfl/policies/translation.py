"""Translating texts, in batches of like length."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hbfl.data.batching import Tokens, by_length
from hbfl.modeling.products import inference
from hbfl.modeling.tensor_files import saved_part
from hbfl.policies.base import Policy
from hbfl.policies.search import beam_search
from hbfl.runs.console import say, track, warn
from hbfl.runs.errors import Diverged
from hbfl.runs.files import one_line

_BATCH_TOKENS = 6000  # source tokens times beams searched at a time


class Translations(NamedTuple):
    n_best: list[list[str]]  # for each source, the best first
    cut_sources: int  # longer than the model can read
    cut_outputs: int  # stopped by the length limit

    @property
    def texts(self) -> list[str]:
        return [ranked[0] for ranked in self.n_best]

    def report_cuts(self) -> None:
        if self.cut_sources:
            warn(f"Sources too long for the model, and so cut short: {self.cut_sources}")
        if self.cut_outputs:
            say(f"Outputs stopped by policy.max_length_ratio: {self.cut_outputs}")


@inference()
def translate(
    policy: Policy,
    sources: Sequence[str],
    beam_size: int | None = None,
    max_length_ratio: float = 2.0,
    n_best: int = 1,
    progress: Path | None = None,
) -> Translations:
    """Translations of each source, in order. An empty source gets an empty translation.

    Finished batches are saved in the folder `progress`, for an interrupted call to find.
    """
    if isinstance(sources, str):
        raise TypeError("sources must be a list of sentences, not one string.")
    width = beam_size or policy.beam_size
    distinct = list(dict.fromkeys(text for text in sources if text.strip()))
    whole = policy.source_ids(distinct) if distinct else []
    ids = policy.clip(whole)
    found: dict[str, list[str]] = {}
    cut_outputs = 0
    batches = by_length(list(map(len, ids)), _BATCH_TOKENS // width)
    for number, rows in enumerate(track(batches, "Translating")):
        source = Tokens.pad([ids[row] for row in rows], policy.device)
        search = partial(beam_search, policy, source, width, max_length_ratio, n_best)
        if not all(outputs := saved_part(progress, number, search)):
            raise Diverged("The model's probabilities are not finite.")
        for row, ranked in zip(rows, outputs, strict=True):
            found[distinct[row]] = [one_line(text).strip() for text in policy.detokenize(ranked)]
            cut_outputs += ranked[0][-1] != policy.eos
    cut_sources = sum(len(sequence) > policy.max_length for sequence in whole)
    return Translations([found.get(text, [""]) for text in sources], cut_sources, cut_outputs)
