"""A training run's results in one plain sentence."""

import math

from hbfl.runs import Results

_LEVEL = 0.05  # of significance
_WEAK = 0.4  # an interval of rho that holds 0 and reaches above this says only that data are few
_RHO = "estimator/spearman_human"
_JUDGED = {"bleu": "BLEU", "chrf": "chrF"}


def unlearnable(results: Results) -> bool:
    """Whether the audit shows, for each type of feedback, that the estimator learned no ratings."""
    keys = [key for key in results if key.endswith(_RHO)]
    intervals = [(_get(results, f"{key}_low"), _get(results, f"{key}_high")) for key in keys]
    return bool(keys) and all(low <= 0 and high < _WEAK for low, high in intervals)


def estimator_verdict(results: Results) -> str:
    return f"{_estimator(results).capitalize()}."


def verdict(stage: str, results: Results) -> str:
    """Did the model improve, by how much, what did the ratings add, and what is next?"""
    if results.get("stopped"):
        parts = [
            f"training stopped because {_estimator(results)}",
            "check the raters with hbfl reliability and collect more ratings, or add "
            "skip_checks=learnable to train regardless",
        ]
    elif stage == "estimator":
        advice = "check the raters with hbfl reliability, and collect more ratings"
        if _learned_type(results) is not None:
            advice = "next, train a model with +experiment=recommended"
        parts = [_estimator(results), _ratings_share(results) or advice]
    elif stage == "adapt":
        parts = [_change(results), _ratings_share(results), _advice(results)]
    elif "test/bleu" in results:
        scores = (f"{_get(results, f'test/{name}'):.1f} {label}" for name, label in _JUDGED.items())
        parts = [f"the model scores {' and '.join(scores)} on the test set{_leak(results)}"]
    else:
        parts = ["the model has no score without test references"]
    text = "on simulated data, " * bool(results.get("simulated")) + "; ".join(filter(None, parts))
    return f"{text[0].upper()}{text[1:]}."


def _get(results: Results, key: str) -> float:
    value = results.get(key)
    return value if isinstance(value, int | float) else math.nan


def _learned_type(results: Results) -> str | None:
    """The prefix of a type of feedback whose interval of rho lies above 0."""
    prefixes = "", "cardinal/", "pairwise/"
    return next((p for p in prefixes if _get(results, f"{p}{_RHO}_low") > 0), None)


def _estimator(results: Results) -> str:
    prefix = (learned := _learned_type(results)) or ""
    rho, low, high = (_get(results, f"{prefix}{_RHO}{end}") for end in ("", "_low", "_high"))
    length = _get(results, f"{prefix}length_only/spearman_human")
    ratings = f"the {prefix.replace('/', ' ')}ratings"
    if unlearnable(results):
        finding = "the estimator cannot learn these ratings"
    elif learned is None:
        finding = "too few ratings are held out to show that the estimator learned them"
    elif rho <= length:
        finding = f"the estimator follows {ratings} no better than length does"
    else:
        finding = f"the estimator learned {ratings}"
    alone = "" if math.isnan(length) else f", and {length:.2f} for length alone"
    evidence = f" (held-out rho {rho:.2f}, from {low:.2f} to {high:.2f}{alone})"
    return finding if math.isnan(low) else finding + evidence


def _gains(results: Results, after: str, before: str, p: str) -> tuple[str, set[bool]]:
    """The differences in words, and for each significant one whether it is a gain."""
    gains = {n: _get(results, f"{after}/{n}") - _get(results, f"{before}/{n}") for n in _JUDGED}
    sure = [name for name in _JUDGED if _get(results, f"{p}/{name}") < _LEVEL]
    words = (
        f"{gains[name]:+.1f} {label}" + " (not significant)" * bool(sure and name not in sure)
        for name, label in _JUDGED.items()
    )
    return " and ".join(words), {gains[name] > 0 for name in sure}


def policy_changed(results: Results) -> bool:
    return bool(results.get("best_step") or results.get("imitation/best_step"))


def _leak(results: Results) -> str:
    return ", which a leak of test sources inflates" * bool(results.get("test/seen_sources"))


def _change(results: Results) -> str:
    if not policy_changed(results):
        return "the model did not improve on validation, and is unchanged"
    if "test/bleu" not in results:
        return "the model has changed, but without test references no score shows if it improved"
    words, signs = _gains(results, "test", "baseline", "p_value")
    outcomes = {
        (): "did not change significantly",
        (True,): "improved",
        (False,): "got worse",
        (False, True): "had mixed results",
    }
    return f"the model {outcomes[tuple(sorted(signs))]}, with {words}{_leak(results)}"


def _ratings_share(results: Results) -> str:
    if results.get("ratings/permuted"):
        return "this is the control, whose ratings are permuted"
    if "control/bleu" not in results:
        return ""
    words, signs = _gains(results, "reranked", "control", "p_value_control")
    doubt = "" if signs else ", which may be chance"
    return f"in reranking the ratings add {words} over permuted ones{doubt}"


def _advice(results: Results) -> str:
    rated = any(key.endswith("ratings/rows") for key in results)
    if results.get("ratings/permuted"):
        return "what a run on the true ratings gains beyond it is theirs"
    if not policy_changed(results):
        return "next, try a lower learner.lr" + ", or more ratings" * rated
    if "test/bleu" not in results:
        return "next, have raters compare test.hyp with baseline.hyp, using hbfl study"
    if (signs := _gains(results, "test", "baseline", "p_value")[1]) == {True}:
        control = "next, run ratings.permute=true to see how much of the gain is due to the ratings"
        return control if rated else "it is ready for hbfl translate"
    if not signs and results.get("best_step") == results.get("steps"):
        return "it is from the last step, so more steps may help: raise trainer.max_steps"
    return "keep the starting model for now" + ", and collect more ratings" * rated
