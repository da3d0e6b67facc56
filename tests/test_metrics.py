from itertools import product
from random import Random

import pytest
import sacrebleu
import tiny

from hbfl.data.demo.raters import faulty_output
from hbfl.metrics.corpus import CorpusMetric, length_ratio, make_scorer, sentence_scores
from hbfl.metrics.significance import paired_p_value
from hbfl.runs.errors import UserError


def outputs(seed, count=200):
    random = Random(seed)
    return [faulty_output(sentence, random).text for sentence in tiny.SENTENCES[:count]]


def scored(name, texts):
    metric = CorpusMetric(name)
    metric.update(texts[:3], tiny.REFERENCES[:3])
    metric.update(texts[3:], tiny.REFERENCES[3 : len(texts)])
    return metric


@pytest.mark.parametrize("name", ["bleu", "chrf", "ter"])
def test_scores_are_sacrebleus(name):
    expected = getattr(sacrebleu, f"corpus_{name}")(outputs(1), [tiny.REFERENCES])
    metric = scored(name, outputs(1))
    assert metric.compute().item() == pytest.approx(expected.score)
    assert sacrebleu.__version__ in metric.signature
    assert name != "bleu" or length_ratio(metric) == pytest.approx(expected.ratio)


@pytest.mark.parametrize("language", ["zh", "zho_Hant", "jpn_Jpan"])
def test_unspaced_text_is_split_into_characters(language):
    text, reference = "猫坐在垫子上睡觉", "猫坐在地板上睡觉"
    metric = CorpusMetric("bleu", language)
    metric.update([text], [reference])
    expected = sacrebleu.corpus_bleu([text], [[reference]], tokenize="zh").score
    assert metric.compute().item() == pytest.approx(expected) and expected > 10


def test_unequal_counts_are_refused():
    with pytest.raises(UserError, match="2 translations for 1 references"):
        CorpusMetric("bleu").update(["a", "b"], ["a"])


def test_the_p_value_is_that_of_all_swaps():
    pairs = list(zip(outputs(1, 7), outputs(2, 7), strict=True))

    def gap(swaps):
        a, b = zip(*(p[::-1] if s else p for p, s in zip(pairs, swaps, strict=True)), strict=True)
        scores = [sacrebleu.corpus_bleu(side, [tiny.REFERENCES[:7]]).score for side in (a, b)]
        return abs(scores[0] - scores[1])

    gaps = [gap(swaps) for swaps in product([False, True], repeat=7)]
    exact = sum(g >= gaps[0] for g in gaps) / len(gaps)
    a, b = scored("bleu", outputs(1, 7)), scored("bleu", outputs(2, 7))
    assert paired_p_value(a, b) == pytest.approx(exact, abs=0.02)
    assert paired_p_value(a, a, trials=100) == 1


@pytest.mark.parametrize("language", ["en", "zh", "ja"])
@pytest.mark.parametrize("name", ["bleu", "chrf"])
def test_batched_sentence_scores_equal_sacrebleus(name, language):
    random = Random(0)
    pieces = [*"aab  .,5-\t\n猫😀é&", " the ", "&amp;", "<skipped>", "\xa0", "3.5"]
    lines = ["".join(random.choices(pieces, k=random.randrange(25))) for _ in range(1000)]
    texts, references = lines[:500], [*lines[:20], *lines[520:]]
    scorer = make_scorer(name, language, sentence_level=True)
    expected = [scorer.sentence_score(y, [r]).score for y, r in zip(texts, references, strict=True)]
    assert sentence_scores(scorer, texts, references) == pytest.approx(expected, abs=1e-12)
    metric = CorpusMetric(name, language)
    metric.update(texts, references)
    assert metric.compute() == make_scorer(name, language).corpus_score(texts, [references]).score
    assert sentence_scores(scorer, [""], [""]) == [0]
