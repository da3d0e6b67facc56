"""Feedback in the shapes that people collect it in, read unchanged or by its refusal's overrides."""

import json
import shlex
from pathlib import Path

import hydra
import pandas as pd
import pytest

from hbfl.agreement.selection import Options, Selection
from hbfl.cli.arguments import for_hydra
from hbfl.cli.command import CONF, read_settings
from hbfl.cli.reliability import ReliabilitySettings
from hbfl.data.tables import write_plain
from hbfl.feedback.options import MqmWeights
from hbfl.feedback.read import read_ratings
from hbfl.feedback.targets import best_translations, permuted, training_targets
from hbfl.io import UserError, read_lines
from hbfl.pipeline.inputs import Inputs

EXPORTS = Path(__file__).parent / "exports"  # made up; their alphas are the krippendorff package's
EXPECTED = json.loads((EXPORTS / "expected.json").read_text())
EXPECTED["aspect_column.csv"] = EXPECTED["aspect_column.csv"]["by_aspect"]["meaning"]
SCORES = [[5, 5, 4, 1, 1, 3], [5, 4, 3, 1, 1, 3], [4, 5, 3, 2, 2, 2]]  # by rater and item
ALPHA, RATERS = 0.850877, ["w1", "w2", "w3"]
TEXTS = [f"This is sentence number {n}." for n in range(6)]
LONG = pd.DataFrame(
    {"rater": rater, "translation": text, "rating": score}
    for rater, row in zip(RATERS, SCORES, strict=True)
    for text, score in zip(TEXTS, row, strict=True)
)


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


def following_hints(path):
    """The ratings, after at most one refusal, whose last words go through the shell and Hydra."""
    try:
        return read_ratings(path)
    except UserError as error:
        words = shlex.split(str(error).partition("To read it, add: ")[2])
        assert words, error
    with hydra.initialize_config_dir(str(CONF), version_base="1.3"):
        config = hydra.compose("reliability", for_hydra([f"ratings.path={path}", *words]))
    return Inputs(read_settings(ReliabilitySettings, config)).ratings(None)


def figures(ratings):
    results = Selection(ratings, Options(filter="none")).results()
    return [results[f"ratings/{name}"] for name in ("rows", "raters", "items")], results[
        "alpha/raw"
    ]


@pytest.mark.parametrize("name", [name for name in EXPECTED if EXPECTED[name]["rows"]])
def test_each_export_gives_its_right_value(name):
    (counts, alpha), right = figures(following_hints(EXPORTS / name)), EXPECTED[name]
    assert counts == [right["rows"], right["raters"], right["items"]]
    assert alpha == pytest.approx(right["alpha"] or float("nan"), abs=1e-6, nan_ok=True)


def test_two_answers_of_one_control_are_refused():
    with pytest.raises(UserError, match="several answers"):
        read_ratings(EXPORTS / "label_studio_repeated_control.json")


ITEMS = list(zip(TEXTS, zip(*SCORES, strict=True), strict=True))
QUESTIONS = [f"Wie gut ist's, $1? [{text}]" for text in TEXTS]
OTHER_SHAPES = {
    "by_name.json": [{"mt": y, "ratings": dict(zip(RATERS, s, strict=True))} for y, s in ITEMS],
    "parallel.json": [{"mt": y, "scores": s, "raters": RATERS} for y, s in ITEMS],
    "by_id.json": {f"s{n}": {"hyp": y, "scores": s} for n, (y, s) in enumerate(ITEMS)},
    "by_system.json": [
        {"outputs": {f"sys{n}": {"text": y, "da": s} for n, (y, s) in enumerate(ITEMS[k::2])}}
        for k in (0, 1)
    ],
    "forms.csv": pd.DataFrame(SCORES, columns=QUESTIONS)
    .assign(Age=[31, 45, 28], Zeitstempel=[f"01.03.2026 10:0{n}:00" for n in range(3)])
    .iloc[:, ::-1],
    "items_by_raters.csv": "\n".join(",".join(map(str, scores)) for _, scores in ITEMS),
    "unknown_names.csv": LONG.set_axis(["Wer", "Satz für uns", "Note"], axis=1),
    "worded.csv": LONG.replace(
        {"rating": dict(enumerate(["Awful", "Bad", "OK", "Good", "Perfect"], 1))}
    ),
    "stars.csv": LONG.assign(rating=["★" * n + "☆" * (5 - n) for n in LONG["rating"]]),
    "fractions.csv": LONG.assign(rating=[f"{n} / 5" for n in LONG["rating"]]),
    "percent.csv": LONG.assign(rating=[f"{20 * n}%" for n in LONG["rating"]]),
    "unnamed_criteria.csv": pd.concat([LONG.assign(x="wit"), LONG.assign(x="charm", rating=3)]),
}


@pytest.mark.parametrize("name", OTHER_SHAPES)
def test_other_shapes_of_the_same_ratings(save, name):
    counts, alpha = figures(following_hints(save(name, OTHER_SHAPES[name])))
    assert counts == [18, 3, 6] and alpha == pytest.approx(ALPHA, abs=1e-6)


def test_a_dataframe_and_a_list_of_files(save):
    files = [
        save(f"{name}.csv", rows.drop(columns="rater")) for name, rows in LONG.groupby("rater")
    ]
    for source in LONG, LONG.set_index("rater"), files:
        assert figures(read_ratings(source)) == ([18, 3, 6], pytest.approx(ALPHA, abs=1e-6))


def test_a_second_session_is_a_repeat_and_no_criterion():
    again = LONG.assign(session="second", rating=LONG["rating"].clip(2, 4))
    assert len(read_ratings(pd.concat([LONG.assign(session="first"), again])).table) == 36


def test_where_names_what_there_is():
    with pytest.raises(UserError, match="whose values are: w1, w2, w3"):
        read_ratings(LONG, where={"rater": "w9"})
    with pytest.raises(UserError, match=r"no column judge for ratings\.where"):
        read_ratings(LONG, where={"judge": "w1"})


def test_sentences_and_lists_never_become_raters_or_labels(save):
    rows = LONG.rename(columns={"translation": "english"}).assign(id=range(18), german=TEXTS * 3)
    for table in rows[["id", "english", "german"]], LONG.assign(rating=TEXTS * 3):
        with pytest.raises(UserError) as refusal:
            read_ratings(save("t.csv", table), level="nominal")
        assert "To read it" not in str(refusal.value)


@pytest.mark.parametrize(
    ("answers", "values"),
    [
        ("model_a|model_b|tie (bothbad)", [1, -1, 0]),
        ("Response 2|A is much better|b-is-worse", [-1, 1, 1]),
        ("1|2|equal", [1, -1, 0]),
        ("new|old|tie", [-1, 1, 0]),
    ],
)
def test_common_preferences_need_no_setting(answers, values):
    rows = pd.DataFrame({"item": [1, 2, 3], "winner": answers.split("|")})
    table = read_ratings(rows.assign(model_a="old", model_b="new")).table
    assert table["value"].tolist() == values


@pytest.mark.parametrize("answers", [["4/5", "7/10"], ["4/5", "80%"], ["4", "no"]])
def test_answers_on_two_scales_are_refused(answers):
    with pytest.raises(UserError, match="row 2, column rating"):
        read_ratings(pd.DataFrame({"item": [1, 2], "rating": answers}))


def test_mqm_weights_checks_and_source_issues():
    errors = [
        (1, "A <v>wrung</v> one", "Found", "HOTW-test"),
        (1, "A <v>right</v> one", "Source issue", "Major"),
        (2, "<v>Junk</v>", "Non-translation!", "Major"),
        (3, "Fine<v>,</v>", "Fluency/Punctuation", "minor"),
        (3, "<v>Fine</v>,", "Accuracy/Omission", "Major"),
    ]
    rows = pd.DataFrame(errors, columns=["seg_id", "target", "category", "severity"])
    table = read_ratings(rows.assign(rater="r", system="s")).table
    assert table[["translation", "value"]].to_numpy().tolist() == [
        *[["A right one", 0], ["Junk", -25], ["Fine,", -5.1]]
    ]
    assert read_ratings(rows, mqm=MqmWeights(major=10)).table["value"].iloc[-1] == -10.1


def test_googles_mqm_gives_the_published_segment_scores(shared):
    folder = shared / "mqm-ted-ende/original"
    ours = read_ratings(folder / "mqm_ted_ende.tsv").table
    published = pd.read_csv(folder / "mqm_ted_ende.avg_seg_scores.tsv", sep=r"\s+", dtype=str)
    both = ours.merge(published, left_on=["system", "segment"], right_on=["system", "seg_id"])
    assert len(both) == 6877
    assert both["value"].tolist() == pytest.approx(both["mqm_avg_score"].astype(float).tolist())


def test_appraises_fillers_are_no_ratings(save):
    documents = "doc", "doc#dup", "doc#incomplete"
    rows = [f"u,s,{n},TGT,eng,deu,{60 + n},{name},False,[],1,2" for n, name in enumerate(documents)]
    assert read_ratings(save("esa.csv", "\n".join(rows))).table["value"].tolist() == [60]


def test_pearmuts_last_answer_counts_and_a_reset_none(save):
    def entry(user, score, item_i=0):
        answer = {"new": {"score": score, "error_spans": [], "textfield": "A dog"}}
        item = {"src": "Ein Hund", "tgt": {"new": "One dog"}}
        return {"annotation": [answer], "item": [item], "user_id": user, "item_i": item_i}

    log = [entry("ana", 10), entry("ben", 20), {"user_id": "ben", "annotation": "__RESET__"}]
    log += [entry("ana", 30), entry("ana", 99, "welcome_0"), entry("cem", 40)]
    for content in {"campaign": log}, {"campaign": log, "unstarted": []}:
        ratings = read_ratings(save("log.json", content), columns={"correction": "textfield"})
        assert ratings.table[["rater", "value"]].to_numpy().tolist() == [["ana", 30], ["cem", 40]]
        assert set(ratings.corrections.table["translation_a"]) == {"A dog"}


def test_a_correction_is_a_preference_and_the_text_to_imitate():
    rows = [("s", "good", 5, None), ("s", "bad", 1, "mended"), ("t", "odd", None, "even")]
    ratings = read_ratings(pd.DataFrame(rows, columns=["source", "mt", "rating", "post_edit"]))
    assert len(ratings.table) == 2 and not ratings.skipped
    pairs = training_targets(ratings.corrections)
    assert pairs[["translation_a", "translation_b", "target"]].to_numpy().tolist() == [
        *[["bad", "mended", 0], ["even", "odd", 1]]
    ]
    targets = pd.concat([training_targets(ratings), pairs], ignore_index=True)
    assert best_translations(targets).to_numpy().tolist() == [["s", "mended"], ["t", "even"]]
    controls = {best_translations(permuted(targets, seed)).iat[1, 1] for seed in range(8)}
    assert controls == {"even", "odd"}


XLIFF = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file original="f" datatype="html" source-language="de-DE" target-language="en-GB"><body>
<trans-unit id="1"><source>Ein <bpt id="1">&lt;b&gt;</bpt>Hund</source><target>A <g id="2">dog</g></target>
<alt-trans><source>Zwei Hunde</source><target>Two dogs</target></alt-trans>
<alt-trans origin="MT"><target>One dog</target></alt-trans></trans-unit>
<trans-unit id="2" translate="no"><source>v2</source><target>v2</target></trans-unit>
</body></file></xliff>"""
XLIFF_2 = """<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="de" trgLang="en">
<file id="f"><unit id="1"><segment><source>Ein Hund</source><target>A dog</target></segment></unit></file></xliff>"""
TMX = """<tmx version="1.4"><header srclang="en-US"/><body><tu>
<tuv xml:lang="en-US"><seg>A dog</seg></tuv><tuv xml:lang="fr"><seg>Un chien</seg></tuv>
<tuv xml:lang="de-DE"><seg>Ein Hund<ph>&lt;br/&gt;</ph></seg></tuv></tu></body></tmx>"""
CORPORA = {"a.xlf": XLIFF, "b.xliff": XLIFF_2, "c.tmx": TMX, "d.tsv": "Ein Hund\tA dog\n"}
CORPORA |= {"e.csv": "Target;Source\nA dog;Ein Hund\n"}
CORPORA |= {"g.csv": "source,de_comment,English\nEin Hund,gut,A dog\n"}
CORPORA |= {"f.jsonl": {"translation": {"en": "A dog", "de": "Ein Hund"}}}


@pytest.mark.parametrize("name", CORPORA)
def test_corpora_as_tables(save, tmp_path, name):
    write_plain(save(name, CORPORA[name]), "de", "en", tmp_path)
    assert [read_lines(tmp_path / f"corpus.{side}") for side in ("de", "en")] == [
        ["Ein Hund"],
        ["A dog"],
    ]


def test_post_edits_in_xliff(save):
    raw = save("raw.xliff", XLIFF_2.replace("A dog", "One dog"))
    for ratings in (
        read_ratings(save("a.xlf", XLIFF)),
        read_ratings(save("b.xliff", XLIFF_2), texts=raw),
    ):
        assert ratings.corrected
        assert training_targets(ratings).to_numpy()[0, :4].tolist() == [
            "Ein Hund",
            "A dog",
            "One dog",
            1,
        ]
    with pytest.raises(UserError, match="not valid XLIFF"):
        read_ratings(save("cut.xlf", XLIFF[:200]))


ITEMISED = LONG.drop(columns="translation").assign(item=[*range(6)] * 3)
WIDE = pd.DataFrame(SCORES, ["annotator1", "PE", "Rater 3"]).T.assign(item=range(6))
LOOKALIKES = {
    "language": ITEMISED.assign(src="en", target="de"),
    "answer in words": ITEMISED.assign(response=["good", "bad"] * 9, completion=range(18)),
    "sparse reviewer": ITEMISED.assign(reviewer=["Zoe"] + [""] * 17),
    "flag": ITEMISED.assign(corrected=["yes", "no"] * 9),
    "error type": ITEMISED.assign(error_type=["accuracy"] * 9 + ["fluency"] * 9),
    "nested": ITEMISED.drop(columns="rater").assign(
        user=[{"id": rater, "name": rater} for rater in LONG["rater"]],
        client=[{"system": name} for name in ["mac"] * 9 + ["linux"] * 9],
    ),
    "wide": WIDE,
}


@pytest.mark.parametrize("name", LOOKALIKES)
def test_a_name_with_another_meaning_changes_nothing(name):
    ratings = read_ratings(LOOKALIKES[name])
    assert figures(ratings) == ([18, 3, 6], pytest.approx(ALPHA, abs=1e-6))
    assert not ratings.corrections


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("criterion_id", (1, 2)),
        ("category", ("word order", "spelling")),
        ("标准", ("流畅", "忠实")),
    ],
)
def test_criteria_of_any_name_are_told_apart(save, column, values):
    parts = LONG.assign(**{column: values[0]}), LONG.assign(rating=3, **{column: values[1]})
    assert figures(following_hints(save("t.csv", pd.concat(parts))))[1] == pytest.approx(
        ALPHA, abs=1e-6
    )


def test_where_may_leave_out_whole_files(save):
    files = [save(f"{pair}.csv", LONG.assign(pair=pair)) for pair in ("de-en", "fr-en")]
    assert len(read_ratings(files, where={"pair": "fr-en"}).table) == 18


def test_an_answer_that_may_name_a_side_or_a_system_is_refused():
    rows = pd.DataFrame({"item": [1, 2], "system_a": [*"AB"], "system_b": [*"BA"], "winner": "A"})
    with pytest.raises(UserError, match=r"a side or a system.*add: ratings\.labels\.a=A$"):
        read_ratings(rows)


def test_corrections_of_pairs_and_without_translations():
    pair = {"source": "s", "translation_a": "x", "translation_b": "y", "preference": "a"}
    pairs = pd.DataFrame([pair | {"correction": text} for text in ("z", "n/a")])
    ratings = read_ratings([pairs, pd.DataFrame([{"source": "t", "correction": "w"}])])
    texts = training_targets(ratings.corrections)[["translation_a", "translation_b"]]
    assert texts.to_numpy().tolist() == [["x", "z"], ["y", "z"], ["w", "w"]]


def test_an_answer_that_is_a_columns_name_is_no_header(save):
    rows = ITEMISED.rename(columns={"rater": "who"}).assign(level="document", kind="mt")
    assert (
        figures(
            read_ratings(save("t.csv", rows.rename(columns={"item": "no"})), columns={"item": "no"})
        )[0][0]
        == 18
    )


def test_raters_under_items_under_the_root(save):
    by_item = {
        str(n): {f"{r}": {"Fluency": s} for r, s in zip(RATERS, scores, strict=True)}
        for n, (_, scores) in enumerate(ITEMS)
    }
    assert figures(following_hints(save("t.json", by_item))) == (
        [18, 3, 6],
        pytest.approx(ALPHA, abs=1e-6),
    )


def test_a_list_in_a_cell_without_a_header(save):
    text = "".join(f"{y}\t{list(scores)}\n" for y, scores in ITEMS)
    ratings = read_ratings(save("t.tsv", text), columns={"translation": "0", "rating": "1"})
    assert figures(ratings) == ([18, 3, 6], pytest.approx(ALPHA, abs=1e-6))
