import shutil
from itertools import product
from random import Random

import numpy as np
import pandas as pd
import pytest
import sacrebleu
import tiny

from hbfl.data.demo.raters import faulty_output
from hbfl.io.errors import UserError
from hbfl.io.writing import write_lines
from hbfl.metrics.beer import Beer
from hbfl.metrics.meteor import Meteor
from hbfl.metrics.sacre import SacreScorer, length_ratio, make_metric
from hbfl.metrics.significance import interval, paired_p_value


def outputs(seed, count=200):
    random = Random(seed)
    return [faulty_output(sentence, random).text for sentence in tiny.SENTENCES[:count]]


def scored(scorer, texts, references=tiny.REFERENCES):
    return scorer.score(scorer.statistics(texts, references[: len(texts)]).sum(0).tolist())


@pytest.mark.parametrize("name", ["bleu", "chrf", "ter"])
def test_scores_are_sacrebleus(name):
    expected = getattr(sacrebleu, f"corpus_{name}")(outputs(1), [tiny.REFERENCES])
    scorer = SacreScorer(name, "en")
    assert scored(scorer, outputs(1)) == pytest.approx(expected.score)
    assert sacrebleu.__version__ in scorer.signature
    counts = scorer.statistics(outputs(1), tiny.REFERENCES)
    assert name != "bleu" or length_ratio(counts) == pytest.approx(expected.ratio)


@pytest.mark.parametrize("language", ["zh", "zho_Hant", "jpn_Jpan"])
def test_unspaced_text_is_split_into_characters(language):
    text, reference = "猫坐在垫子上睡觉", "猫坐在地板上睡觉"
    found = scored(SacreScorer("bleu", language), [text], [reference])
    expected = sacrebleu.corpus_bleu([text], [[reference]], tokenize="zh").score
    assert found == pytest.approx(expected) and expected > 10


def test_unequal_counts_are_refused():
    with pytest.raises(UserError, match="2 translations for 1 references"):
        SacreScorer("bleu", "en").statistics(["a", "b"], ["a"])


def test_the_p_value_is_that_of_all_swaps():
    pairs = list(zip(outputs(1, 7), outputs(2, 7), strict=True))

    def gap(swaps):
        a, b = zip(*(p[::-1] if s else p for p, s in zip(pairs, swaps, strict=True)), strict=True)
        scores = [sacrebleu.corpus_bleu(side, [tiny.REFERENCES[:7]]).score for side in (a, b)]
        return abs(scores[0] - scores[1])

    gaps = [gap(swaps) for swaps in product([False, True], repeat=7)]
    exact = sum(g >= gaps[0] for g in gaps) / len(gaps)
    bleu = SacreScorer("bleu", "en")
    a, b = (bleu.statistics(outputs(seed, 7), tiny.REFERENCES[:7]) for seed in (1, 2))
    assert paired_p_value(bleu, a, b) == pytest.approx(exact, abs=0.02)
    assert paired_p_value(bleu, a, a, trials=100) == 1


@pytest.mark.parametrize("language", ["en", "zh", "ja"])
@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_batched_sentence_scores_equal_sacrebleus(name, language):
    random = Random(0)
    pieces = [*"aab  .,5-\t\n猫😀é&", " the ", "&amp;", "<skipped>", "\xa0", "3.5"]
    lines = ["".join(random.choices(pieces, k=random.randrange(25))) for _ in range(1000)]
    texts, references = lines[:500], [*lines[:20], *lines[520:]]
    scorer = SacreScorer(name, language, sentence_level=True)
    expected = [
        scorer.metric.sentence_score(y, [r]).score for y, r in zip(texts, references, strict=True)
    ]
    assert scorer.sentence_scores(texts, references) == pytest.approx(expected, abs=1e-12)
    found = scored(SacreScorer(name, language), texts, references)
    whole = make_metric(name, language).corpus_score(texts, [references]).score
    assert found == pytest.approx(whole, abs=1e-12)
    assert scorer.sentence_scores([""], [""]) == [0]


def test_the_interval_is_as_wide_as_sacrebleus():
    expected = sacrebleu.BLEU().corpus_score(outputs(1), [tiny.REFERENCES], n_bootstrap=1000)
    scorer = SacreScorer("bleu", "en")
    low, high = interval(scorer, scorer.statistics(outputs(1), tiny.REFERENCES))
    assert low < expected.score < high and (high - low) / 2 == pytest.approx(expected._ci, rel=0.15)


@pytest.fixture
def oracle(shared):
    return pd.read_csv(shared / "metric-oracles" / "scores.csv", keep_default_na=False)


@pytest.mark.parametrize(("name", "total"), [("beer", 57.32556345), ("meteor", 34.51961463)])
def test_scores_are_those_of_the_original_programs(shared, oracle, name, total):
    if name == "meteor" and not shutil.which("java"):
        pytest.skip("METEOR needs Java")
    scorer = Beer(shared / "beer") if name == "beer" else Meteor("en")
    rows = scorer.statistics(oracle["hypothesis"].tolist(), oracle["reference"].tolist())
    np.testing.assert_allclose([scorer.score(row) / 100 for row in rows], oracle[name], atol=1e-9)
    assert scorer.score(rows.sum(0)) == pytest.approx(total)


def test_meteor_says_what_it_lacks(monkeypatch):
    with pytest.raises(UserError, match="for English, not de"):
        Meteor("de")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(UserError, match="needs Java"):
        Meteor("en")


def test_the_evaluate_command(hbfl, tmp_path):
    files = {"hypotheses": [*outputs(1), ""], "baseline": outputs(2), "references": tiny.REFERENCES}
    for name, lines in files.items():
        write_lines(tmp_path / name, lines)
    run = hbfl("evaluate", *(f"{name}={name}" for name in files), cwd=tmp_path)
    expected = sacrebleu.corpus_chrf(outputs(2), [tiny.REFERENCES]).score
    assert run.results["baseline/chrf"] == pytest.approx(expected) and "nrefs:1" in run.stdout
    assert (
        run.results["test/ter_low"] < run.results["test/ter"] and run.results["p_value/bleu"] > 0.01
    )
    write_lines(tmp_path / "baseline", outputs(2, 199))
    run = hbfl("evaluate", *(f"{name}={name}" for name in files), cwd=tmp_path, check=False)
    assert "references has 200 lines but baseline has 199" in run.stderr
