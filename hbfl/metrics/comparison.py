"""All figures of a test: each metric with its interval, and the change from a baseline."""

from collections.abc import Mapping, Sequence
from itertools import chain

from hbfl.metrics.reward import RewardScorer
from hbfl.metrics.sacre import length_ratio
from hbfl.metrics.scorer import Scorer
from hbfl.metrics.significance import interval, paired_p_value
from hbfl.runs import Results, say


def compare(
    scorers: Mapping[str, Scorer],
    references: Sequence[str],
    test: Sequence[str],
    baseline: Sequence[str] | None = None,
    sources: Sequence[str] = (),
) -> Results:
    """A line whose reference is missing is left out, as no translation could score on it."""
    outputs = {"test": test} if baseline is None else {"baseline": baseline, "test": test}
    scored = [row for row, reference in enumerate(references) if reference]
    lines = zip(references, *outputs.values(), strict=True)
    unscored = sum(any(texts) and not reference for reference, *texts in lines)
    if unscored:
        say(f"Left out of the scores: {unscored:,} lines whose reference is blank.")
    results: Results = {"test/unscored": unscored}
    for name, scorer in scorers.items():
        against = sources if isinstance(scorer, RewardScorer) else references
        pairs = {part: [(texts[r], against[r]) for r in scored] for part, texts in outputs.items()}
        number = {pair: n for n, pair in enumerate(dict.fromkeys(chain(*pairs.values())))}
        statistics = scorer.statistics(*zip(*number, strict=True))
        rows = {part: statistics[[number[pair] for pair in pairs[part]]] for part in outputs}
        for part in outputs:
            key = f"{part}/{name}"
            results[key] = scorer.score(rows[part].sum(0).tolist())
            results[f"{key}_low"], results[f"{key}_high"] = interval(scorer, rows[part])
            if name == "bleu":
                results[f"{part}/length_ratio"] = length_ratio(rows[part])
        if baseline is not None:
            results[f"p_value/{name}"] = paired_p_value(scorer, rows["baseline"], rows["test"])
        results[f"signature/{name}"] = scorer.signature
    return results
