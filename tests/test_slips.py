"""Ordinary mistakes give the clean result, or a message that names the cause and the remedy."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sacrebleu
import tiny
from hydra.core.override_parser.overrides_parser import OverridesParser

from hbfl.agreement.judgements import Judgements
from hbfl.data.corpus import Corpus
from hbfl.data.languages import as_written
from hbfl.feedback.direction import check_direction
from hbfl.feedback.read import read_ratings
from hbfl.io.errors import UserError
from hbfl.io.reading import read_lines
from hbfl.io.segments import read_segments
from hbfl.io.writing import write_lines
from hbfl.learners.validation import Validation
from hbfl.metrics.sacre import SacreScorer, sentence_ter

SLIPS = Path(__file__).parent / "slips"  # generated text and simulated raters
CARD, WIDE = (pd.read_csv(SLIPS / f"{name}.csv") for name in ("card", "wide"))
FIRST, SECOND = (CARD[CARD["source"].factorize()[0] % 2 == half] for half in (0, 1))
ANA, BEN = (CARD[CARD["rater"] == name].drop(columns="rater") for name in ("ana", "ben"))
RATERS = ["ana", "ben", "cem", "dee"]
THAI = ["วันนี้เราไปเดินเล่นที่สวนสาธารณะ", "เขาไม่ชอบดื่มกาแฟแต่ชอบดื่มชา"]
CHINESE = ["我们今天去公园散步。", "他不喜欢喝咖啡。"]


@pytest.fixture
def save(tmp_path):
    def write(*tables, names=("a.csv", "b.csv", "c.csv")):
        for name, table in zip(names, tables, strict=False):
            table.to_csv(tmp_path / name, index=False)
        return tmp_path

    return write


def alpha(ratings):
    return Judgements.of(ratings, "interval").alpha()


def rescaled(table, low, high):
    return table.assign(rating=(low + (table["rating"] - 1) * (high - low) / 4).round(2))


CLEAN = alpha(read_ratings(SLIPS / "card.csv"))


@pytest.mark.parametrize(
    "tables",
    [
        [FIRST, rescaled(SECOND, 0, 100)],
        [FIRST, rescaled(SECOND, 1, 10)],
        [rescaled(FIRST, 0, 1), SECOND],
        [pd.concat([FIRST, rescaled(SECOND, 0, 100)]).sample(frac=1, random_state=0)],
        [ANA, rescaled(BEN, 0, 100)],
    ],
)
def test_two_scales_are_refused(save, tables):
    with pytest.raises(UserError, match=r"two scales.*skip_checks=scale"):
        read_ratings(folder := save(*tables))
    assert len(read_ratings(folder, skip_checks=["scale"]).table) == sum(map(len, tables))


def test_one_scale_passes_however_raters_use_it(save):
    random = np.random.default_rng(0)
    for top in 5, 7, 10, 100:
        for a, b in (1, 1), (0.3, 0.3), (5, 1), (1, 4):
            values = (top * random.beta(a, b, len(CARD))).round()
            table = CARD.assign(rating=values)
            assert (
                len(read_ratings(save(table.loc[FIRST.index], table.loc[SECOND.index])).table)
                == 800
            )


def test_ids_that_start_anew_are_told_apart_by_their_texts_or_refused(save):
    batches = [
        t.assign(item=t.groupby(["source", "translation"]).ngroup()) for t in (FIRST, SECOND)
    ]
    ratings = read_ratings(save(*batches))
    assert ratings.counts()["ratings/items"] == 200 and alpha(ratings) == pytest.approx(CLEAN)
    with pytest.raises(UserError, match="ids start anew"):
        read_ratings(save(*(batch[["rater", "item", "rating"]] for batch in batches)))


@pytest.mark.parametrize(
    ("tables", "names"),
    [
        ([ANA, ANA, BEN], ["ana.csv", "ana (1).csv", "ben.csv"]),
        ([ANA, ANA, BEN], ["ana.csv", "cem.csv", "ben.csv"]),
        ([ANA, ANA[:50], BEN], ["ana.csv", "Copy of ana.csv", "ben.csv"]),
        ([CARD, CARD[::-1]], ["a.csv", "b.csv"]),
        ([CARD[:300], CARD.assign(rating=[1, *CARD["rating"][1:]])], ["monday.csv", "friday.csv"]),
        ([CARD[:4], CARD[:4]], ["a.csv", "b.csv"]),
        ([pd.concat([CARD, CARD])], ["a.csv"]),
    ],
)
def test_a_copy_is_refused(save, tables, names):
    with pytest.raises(UserError, match="keep only one"):
        read_ratings(save(*tables, names=names))


def test_a_second_session_is_no_copy(save):
    ratings = read_ratings(save(ANA.assign(rater="ana"), BEN.assign(rater="ana")))
    assert list(ratings.counts().values())[:3] == [400, 1, 200]


@pytest.mark.parametrize(
    "extra",
    [
        {"Avg score": WIDE[RATERS].mean(axis=1)},
        {"Schnitt": WIDE[RATERS].mean(axis=1).round(1)},
        {"Summe": WIDE[RATERS].sum(axis=1)},
        {"seconds": WIDE.index % 4 + 1},
        {"Dauer": WIDE.index * 7 % 60 + 20},
        {"batch": WIDE.index // 50 + 1},
        {"Paket": WIDE.index // 50 + 1},
        {"Thema": "Sport"},
    ],
    ids=lambda extra: next(iter(extra)),
)
def test_another_column_is_no_rater(save, extra):
    with pytest.raises(UserError, match=rf"\({next(iter(extra))}: .*raters=\[ana,ben,cem,dee\]"):
        read_ratings(folder := save(WIDE.assign(**extra)))
    assert alpha(read_ratings(folder, raters=RATERS)) == pytest.approx(CLEAN)


def test_the_hint_for_other_columns_can_be_pasted(hbfl, save):
    job = [
        "reliability",
        f"ratings.path={save(WIDE.assign(batch=1).rename(columns={'ana': 'Zoë M'}))}",
    ]
    (hint,) = re.findall(r'"ratings\.raters.*"', hbfl(*job, "logger=csv", check=False).stderr)
    run = hbfl(*job, "logger=csv", "bootstrap=0", *shlex.split(hint))
    assert run.results["alpha/raw"] == pytest.approx(CLEAN)


def test_criteria_are_no_raters_but_a_shared_one_may_name_them(save):
    with pytest.raises(UserError, match=r"ratings\.columns\.rating=adequacy"):
        read_ratings(save(ANA.rename(columns={"rating": "adequacy"}).assign(fluency=3)))
    named = WIDE.rename(columns={name: f"fluency {name}" for name in RATERS})
    for table in WIDE, named, WIDE.sort_values("ana"):
        assert alpha(read_ratings(save(table))) == pytest.approx(CLEAN)


def test_a_rater_who_took_1_for_the_best_is_named(save):
    turned = CARD.assign(rating=CARD["rating"].mask(CARD["rater"] == "cem", 6 - CARD["rating"]))
    with pytest.raises(UserError, match="of cem fall"):
        check_direction(read_ratings(save(turned)))


def test_real_ratings_pass_every_check(shared):
    files = ["wmt17-da-deen/ratings.csv.gz", "mqm-ted-ende/ratings.csv.gz"]
    for file in *files, "wmt16-rr-deen/preferences.csv.gz", "cocoa-ende/prefer-informal.csv":
        assert check_direction(read_ratings(shared / file)) is None


@pytest.mark.parametrize(
    ("slip", "message", "remedy"),
    [
        (
            CARD.assign(rating=6 - CARD["rating"]),
            "higher_is_better",
            "ratings.higher_is_better=false",
        ),
        (
            CARD.rename(columns={"source": "translation", "translation": "source"}),
            "sources should be in de, but are in en",
            "ratings.columns.source=translation ratings.columns.translation=source",
        ),
    ],
    ids=["reversed", "swapped"],
)
def test_ratings_that_would_teach_the_opposite_stop_the_run(
    hbfl, own_files, tmp_path, slip, message, remedy
):
    slip.to_csv(tmp_path / "ratings.csv", index=False)
    job = ["train", *own_files, "learner=opl", "learner.max_tokens=200"]
    run = hbfl(*job, cwd=tmp_path, check=False)
    assert run.code == 1 and message in run.stderr and "Adapting" not in run.stderr
    assert hbfl(*job, *remedy.split(), cwd=tmp_path).results["steps"] == 2


@pytest.mark.parametrize("split", ["dev", "test"])
def test_swapped_corpus_files_stop_the_run(hbfl, own_files, tmp_path, split):
    write_lines(tmp_path / f"{split}.de", tiny.REFERENCES[40:48])
    write_lines(tmp_path / f"{split}.en", tiny.SOURCES[40:48])
    run = hbfl("train", *own_files, cwd=tmp_path, check=False)
    assert f"{split}.de should be in de, but are in en" in run.stderr


def test_ratings_and_estimators_of_another_pair_are_refused(hbfl, own_files, tmp_path):
    french = [f"Il y a {n} enfants qui jouent dans le jardin de la maison." for n in range(100)]
    CARD.assign(source=[french[n] for n in CARD["source"].factorize()[0]]).to_csv(
        tmp_path / "fr.csv"
    )
    job = ["train", *own_files, "ratings.path=fr.csv", "skip_checks=direction"]
    assert "they have fr where" in hbfl(*job, cwd=tmp_path, check=False).stderr
    hbfl(*job, "stage=estimator", "hydra.run.dir=fit", cwd=tmp_path)
    run = hbfl(
        "train", *own_files, "estimator.checkpoint=fit/estimator.ckpt", cwd=tmp_path, check=False
    )
    assert "estimator.checkpoint judges fr to en" in run.stderr


def test_a_study_in_the_wrong_direction_is_refused(hbfl, tmp_path):
    write_lines(tmp_path / "text", tiny.REFERENCES)
    job = ["sources=text", f"policies={tiny.save_model('t5', tmp_path)}"]
    assert "should be in de" in hbfl("study", *job, cwd=tmp_path, check=False).stderr


@pytest.fixture
def evaluate(hbfl, tmp_path):
    def run(hypotheses, references):
        write_lines(tmp_path / "hyp", hypotheses)
        write_lines(tmp_path / "ref", references)
        return hbfl("evaluate", "hypotheses=hyp", "references=ref", cwd=tmp_path, check=False)

    return run


@pytest.mark.parametrize(
    "texts",
    [
        THAI,
        CHINESE,
        ["ខ្ញុំចូលចិត្តផឹកតែ"],
        ["ကျွန်တော်ရေသောက်တယ်"],
        ["ຂ້ອຍມັກກິນເຂົ້າ"],
        ["བཀྲ་ཤིས་བདེ་ལེགས"],
        ["これはペンです"],
    ],
)
def test_every_script_without_spaces_scores_without_a_language(texts):
    assert Validation(Corpus(["x"] * len(texts), texts), "de", "en").scores(texts, None, 0)[
        "bleu"
    ] == pytest.approx(100)
    bleu = SacreScorer("bleu", as_written("en", texts))
    assert bleu.score(bleu.statistics(texts, texts).sum(0)) == pytest.approx(100)


def test_evaluate_recognises_the_script(evaluate):
    other = [text.replace("公", "花") for text in CHINESE]
    expected = sacrebleu.corpus_bleu(other, [CHINESE], tokenize="zh").score
    assert evaluate(other, CHINESE).results["test/bleu"] == pytest.approx(expected)
    results = evaluate([THAI[0][:-1], THAI[1]], THAI).results
    assert results["test/ter"] == pytest.approx(100 / len("".join(THAI)))
    assert as_written("en", ["The sign said 公园, which means park."]) == "en"


def test_texts_of_under_four_words_can_still_choose_a_checkpoint():
    check = Validation(Corpus(["Datei öffnen"], ["Open file"]), "de", "en")
    assert check.scores(["Open file"], None, 0)["bleu"] > check.scores(["Open it"], None, 1)["bleu"]


def test_a_blank_reference_is_left_out_and_counted(evaluate):
    texts = tiny.REFERENCES[:9]
    run = evaluate(texts, ["", *texts[1:]])
    assert (run.results["test/bleu"], run.results["test/unscored"]) == (pytest.approx(100), 1)


@pytest.mark.parametrize("rows", [1, 9])
def test_references_in_columns_are_refused(evaluate, rows):
    texts = tiny.REFERENCES[:9]
    doubled = [f"{text}\t{text}" for text in texts[:rows]] + texts[rows:]
    assert "tab-separated columns" in evaluate(texts, doubled).stderr


def test_a_long_reference_is_past_the_limit_of_ter(evaluate):
    assert "ref, line 1: TER takes at most" in evaluate(["a b"], ["word " * 50_000]).stderr
    assert np.isnan(sentence_ter(["a b"], ["word " * 50_000], "en")).all()


@pytest.mark.parametrize("odd", [0, 50])
def test_a_line_in_another_encoding_is_named(tmp_path, odd):
    lines = [f"Die Tür {n} ist schön.".encode("cp1252" if n == odd else "utf-8") for n in range(99)]
    (tmp_path / "text").write_bytes(b"\n".join(lines))
    with pytest.raises(UserError, match=f"but line {odd + 1} is not"):
        read_lines(tmp_path / "text")


@pytest.mark.parametrize(
    "text",
    [
        '<?xml version="1.0"?>\n<tmx version="1.4">',
        '<srcset setid="news">\n<seg id="1">Kind</seg>',
        "1\n00:00:01,000 --> 00:00:02,000\nKind",
        '{"de": "Kind"}',
        "Kind\tchild\nBank\tbench",
    ],
)
def test_a_document_is_not_translated_tag_by_tag(hbfl, tmp_path, text):
    (tmp_path / "in").write_text(text)
    run = hbfl("translate", "policy.checkpoint=absent", "input=in", cwd=tmp_path, check=False)
    assert run.code == 1 and "a line" in run.stderr


def test_inline_tags_are_text(tmp_path):
    write_lines(tmp_path / "in", lines := ["<b>Kind</b>", "{name} ist da."])
    assert read_segments(tmp_path / "in") == lines


def refusal(path, check=lambda _: None, **options):
    with pytest.raises(UserError) as error:
        check(read_ratings(path, **options))
    return str(error.value)


@pytest.mark.parametrize("name", ["zoe.csv", "ana_v2.csv", "ana 2.csv", "ana_2026-05-01.csv"])
def test_a_reordered_copy_is_refused_under_any_name(save, name):
    copy = ANA.sort_values("rating", kind="stable").reset_index(drop=True)
    copy.loc[0, "rating"] += name != "zoe.csv"  # a related name gives even a corrected one away
    copy = copy if name == "zoe.csv" else copy.drop_duplicates(["source", "translation"])
    assert "keep only one" in refusal(save(ANA, BEN, copy, names=["ana.csv", "ben.csv", name]))


@pytest.mark.parametrize("times", [2, 3])
def test_rows_pasted_again_are_refused_in_any_order(save, times):
    assert "twice over" in refusal(save(pd.concat([CARD] * times).sort_values("source")))


@pytest.mark.parametrize(
    "added",
    [
        {"Mittelwert": WIDE[RATERS].mean(axis=1), "Abweichung": WIDE[RATERS].std(axis=1)},
        {"Schnitt": WIDE[RATERS].mean(axis=1).round()},
        {"Spanne": WIDE[RATERS].max(axis=1) - WIDE[RATERS].min(axis=1)},
    ],
)
def test_summaries_are_known_by_their_values(save, added):
    assert "ratings.raters=[ana,ben,cem,dee]" in refusal(save(WIDE.assign(**added)))


def test_people_may_be_named_like_measures(save):
    names = ["Ms Lee", "Ann Page", "Jan ter Horst", "O'Neil"]
    sheet = WIDE.rename(columns=dict(zip(RATERS, names, strict=True)))
    assert set(read_ratings(save(sheet)).table["rater"]) == set(names)
    (hint,) = shlex.split(refusal(save(sheet.assign(ms=900))).partition("add: ")[2])
    assert OverridesParser.create().parse_override(hint).value() == names


@pytest.mark.parametrize("column", ["document", "segment"])
def test_ids_that_start_anew_are_told_apart_by_other_ids(save, column):
    rows = pd.DataFrame({"rater": "ana", "item": range(30), "rating": [1, 2, 3] * 10})
    folder = save(rows.assign(**{column: "a"}), rows.assign(**{column: "b"}))
    assert read_ratings(folder).table["unit"].nunique() == 60


def test_one_rater_on_a_small_scale_shows_among_many(save):
    many = [rescaled(ANA, 30, 100).assign(rater=f"r{n}") for n in range(12)]
    assert "two scales" in refusal(save(pd.concat([*many, BEN.assign(rater="ben")])))


def test_reversed_raters_show_in_a_large_study(save):
    raters = [
        ANA.assign(rater=f"r{n}", rating=6 - ANA["rating"] if n < 4 else ANA["rating"])
        for n in range(25)
    ]
    assert "r0 and r1 and r2 and r3 fall" in refusal(save(pd.concat(raters)), check_direction)


def test_swapped_references_show_without_item_ids(save, demo):
    swapped = pd.read_csv(demo / "cardinal.csv").rename(
        columns={"translation": "reference", "reference": "translation"}
    )
    folder = save(swapped.drop(columns="item", errors="ignore"))
    assert "seem to be swapped" in refusal(folder, check_direction)


def test_a_few_lines_of_utf8_show_in_a_legacy_file(tmp_path):
    line = "Señor Müller trinkt Kaffee im Café.\n"
    (path := tmp_path / "text").write_bytes(line.encode("cp1252") * 90 + line.encode())
    with pytest.raises(UserError, match="line 91 is UTF-8"):
        read_lines(path)


@pytest.mark.parametrize(
    "start", ['# Notes\n#, fuzzy\nmsgid ""', '{\n  "a": "b"', "<resources>", '<doc id="1">']
)
def test_markup_shows_behind_comments_and_brackets(tmp_path, start):
    (path := tmp_path / "text").write_text(f"{start}\nText.\n")
    with pytest.raises(UserError, match="not plain text"):
        read_segments(path)
    write_lines(path, lines := ["WebVTT is a format.", "# 1 is a title."])
    assert read_segments(path) == lines
