"""Translating texts, in batches of like length."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from hbfl.data.lengths import by_length
from hbfl.data.tokens import Tokens
from hbfl.io import Diverged
from hbfl.io.writing import one_line
from hbfl.kernels.linear import inference
from hbfl.models.tensor_files import saved_part
from hbfl.policies.base import Policy
from hbfl.policies.search import beam_search
from hbfl.runs import say, track, warn

_BATCH_TOKENS = 6000  # source tokens times beams searched at a time
_SENTENCE_END = re.compile(r"(?<=[^\W\d]{3}[.!?\u0964\u061f])\s+|(?<=[\u3002\uff01\uff1f])\s*")


class Translations(NamedTuple):
    n_best: list[list[str]]  # for each source, the best first
    cut_sources: int  # longer than the model can read, and so translated in pieces
    cut_outputs: int  # stopped by the length limit
    commented: int = 0  # with a preamble or commentary

    @property
    def texts(self) -> list[str]:
        return [ranked[0] for ranked in self.n_best]

    def report_cuts(self) -> None:
        if self.cut_sources:
            say(f"Sources too long for the model, translated in pieces: {self.cut_sources}")
        if self.cut_outputs:
            say(f"Outputs stopped by policy.max_length_ratio: {self.cut_outputs}")
        if self.commented:
            warn(f"Outputs that seem to hold a preamble or commentary: {self.commented}")


@inference()
def translate(
    policy: Policy,
    sources: Sequence[str],
    beam_size: int | None = None,
    max_length_ratio: float | None = None,
    n_best: int = 1,
    progress: Path | None = None,
) -> Translations:
    """Translations of each source, in order. An empty source gets an empty translation.

    Finished batches are saved in the folder `progress`, for an interrupted call to find.
    """
    if isinstance(sources, str):
        raise TypeError("sources must be a list of sentences, not one string.")
    width = beam_size or policy.beam_size
    pieces = _fitting_pieces(policy, [text for text in dict.fromkeys(sources) if text.strip()])
    distinct = list(dict.fromkeys(piece for parts in pieces.values() for piece in parts))
    ids = policy.tokenize_sources(distinct) if distinct else []
    found: dict[str, list[str]] = {}
    cut_outputs = commented = 0
    batches = by_length(list(map(len, ids)), _BATCH_TOKENS // width)
    for number, rows in enumerate(track(batches, "Translating")):
        source = Tokens.pad([ids[row] for row in rows], policy.device)
        search = partial(beam_search, policy, source, width, max_length_ratio, n_best)
        if not all(outputs := saved_part(progress, number, search)):
            raise Diverged("The model's probabilities are not finite.")
        for row, ranked in zip(rows, outputs, strict=True):
            texts = policy.detokenize(ranked)
            found[distinct[row]] = [one_line(text).strip() for text in texts]
            commented += policy.is_commentary(distinct[row], texts[0])
            cut_outputs += not policy.has_ended(ranked[0])
    split = {text: parts for text, parts in pieces.items() if parts != [text]}
    found |= {text: [" ".join(found[part][0] for part in parts)] for text, parts in split.items()}
    lists = [found.get(text, [""]) for text in sources]
    return Translations(lists, len(split), cut_outputs, commented)


def _fitting_pieces(policy: Policy, texts: list[str]) -> dict[str, list[str]]:
    """Each text as pieces that the model can read: its sentences, or failing that its halves."""
    pieces = {}
    for text, ids in zip(texts, policy.source_ids(texts) if texts else [], strict=True):
        pieces[text] = [text]
        if len(ids) > policy.max_length and len(whole := text.strip()) > 1:
            parts = list(filter(None, _SENTENCE_END.split(whole)))
            if len(parts) == 1:
                middle = whole.rfind(" ", len(whole) // 4, len(whole) // 2) + 1 or len(whole) // 2
                parts = [whole[:middle].strip(), whole[middle:].strip()]
            inner = _fitting_pieces(policy, list(dict.fromkeys(parts)))
            pieces[text] = [piece for part in parts for piece in inner[part]]
    return pieces
