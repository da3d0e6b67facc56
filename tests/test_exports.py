"""Exports of rating tools, written here after the tools' documented formats."""

import json

import pandas as pd
import pytest

from hbfl.feedback.read import read_ratings
from hbfl.io.errors import UserError

ONE = {"source": "Hund", "translation": "dog"}
PAIR = {"source": "Hund", "translation_a": "hound", "translation_b": "dog"}


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return tmp_path / name

    return write


def given(ratings, *columns):
    return ratings.as_given()[list(columns)].to_numpy().tolist()


def annotation(who, value=None, to_name="a,b", **extra):
    result = [{"from_name": "q", "to_name": to_name, "value": value}] if value else []
    comment = {"from_name": "why", "value": {"text": ["because"]}}
    return {"completed_by": who, "result": [*result, comment], **extra}


def test_label_studio_ratings(save):
    annotations = [
        annotation(1, {"rating": 4}),
        annotation({"id": 2, "email": "bo@example.org"}, {"rating": 2}),
        annotation(3, {"rating": 1}, was_cancelled=True),
        annotation(4),
    ]
    guesses = [annotation(5, {"rating": 5})]
    tasks = [
        {"id": 1, "data": ONE | {"score": 0.3}, "annotations": annotations, "predictions": guesses},
        {"id": 2, "data": ONE, "annotations": [], "drafts": guesses},
    ]
    ratings = read_ratings(save("export.json", tasks))
    assert given(ratings, "rater", "translation", "rating") == [
        *[["1", "dog", 4], ["bo@example.org", "dog", 2]]
    ]
    assert ratings.skipped == {"cancelled": 1, "without an answer": 1}


def test_label_studio_pairs(save):
    annotations = [
        annotation(1, {"selected": "left"}),
        annotation(2, {"selected": "left"}, to_name="b,a"),
        annotation(3, {"choices": ["Tie"]}),
        annotation(4, {"choices": ["skip"]}),
    ]
    ratings = read_ratings(save("export.json", [{"data": PAIR, "completions": annotations}]))
    assert given(ratings, "translation_a", "preference") == [
        ["hound", p] for p in ("a", "b", "tie")
    ]


@pytest.mark.parametrize("name", ["min.json", "export.csv"])
@pytest.mark.parametrize(
    ("texts", "answer", "column", "expected"),
    [
        (ONE, [{"rating": 4}], "rating", 4),
        (PAIR, [{"selected": "right"}], "preference", "b"),
        (PAIR, "tie", "preference", "tie"),
    ],
)
def test_label_studio_flat(save, name, texts, answer, column, expected):
    cell = json.dumps(answer) if name.endswith("csv") and isinstance(answer, list) else answer
    rows = [texts | {"id": 1, "annotator": "7", "annotation_id": 9, "q": cell}, texts | {"id": 2}]
    content = pd.DataFrame(rows).to_csv(index=False) if name.endswith("csv") else rows
    ratings = read_ratings(save(name, content))
    assert given(ratings, "rater", column) == [["7", expected]]
    assert ratings.skipped == {"without an answer": 1}


def test_label_studio_data_is_no_answer(save):
    export = save("export.csv", "annotator,annotation_id,id,side,score\n1,1,1,A,4\n1,2,2,B,2\n")
    assert given(read_ratings(export), "rating") == [[4], [2]]


def test_argilla_flat_keeps_only_what_was_submitted(save):
    responses = {
        "quality.responses": [5, 1, 2],
        "quality.responses.users": ["u1", "u2", "u3"],
        "quality.responses.status": ["submitted", "draft", "submitted"],
        "quality.suggestion": 3,
    }
    rows = [ONE | responses, ONE | dict.fromkeys(responses)]
    for path in save("flat.json", rows), save("flat.csv", pd.DataFrame(rows).to_csv()):
        ratings = read_ratings(path)
        assert given(ratings, "rater", "rating") == [["u1", 5], ["u3", 2]]
        assert ratings.skipped == {"not submitted": 1}


def test_argilla_rankings_need_their_ranks(save):
    def export(value):
        responses = {"order": [{"value": value, "user_id": "u1"}]}
        return save("records.json", [{"id": "r", "fields": PAIR, "responses": responses}])

    ranked = [{"value": "translation_a", "rank": 2}, {"value": "translation_b", "rank": 1}]
    assert given(read_ratings(export(ranked)), "rater", "preference") == [["u1", "b"]]
    assert "does not mark drafts" in read_ratings(export(ranked)).describe()
    with pytest.raises(UserError, match="record 1, column order: the ranking needs"):
        read_ratings(export(["translation_a", "translation_b"]))


def test_appraise_scores_with_texts_from_the_batch(save):
    scores = save(
        "scores.csv",
        "u1,s1,1,TGT,deu,eng,80,10.5,11\nu1,s2,1,TGT,deu,eng,80,10.5,11\n"
        "u1,s1,1,BAD,deu,eng,5,12,13\nu1,ref,1,REF,deu,eng,99,13,14\n"
        "u1,s1,1,CHK,deu,eng,70,14,15\nu1,s2,1,CHK,deu,eng,70,14,15\n"
        "u2,s3,2,TGT,deu,eng,None,16,17\n",
    )
    item = {"itemID": 1, "targetID": "s1+s2", "sourceText": "Hund"}
    items = [
        item | {"itemType": "TGT", "targetText": "dog"},
        item | {"itemType": "BAD", "targetText": "dig"},
    ]
    for batch in [{"items": items, "task": {}}], {"items": items}:
        ratings = read_ratings(scores, texts=save("batch.json", batch))
        assert given(ratings, "system", "translation", "rating") == [
            *[["s1+s2", "dog", 80], ["s1+s2", "dog", 70]]
        ]
    assert sum(ratings.skipped.values()) == 3
    with pytest.raises(UserError, match="no text for segment 1, system s1"):
        read_ratings(scores, texts=save("t.csv", "segment,system,source,translation\n2,s1,x,y\n"))


def test_appraise_error_spans(save):
    rows = [
        'u,s,1,TGT,eng,deu,60,doc1,False,"[{""start_i"":1,""end_i"":4}]",1,2',
        "u,s,1,TGT,eng,deu,70,doc2,False,[],3,4",
        "u,s,2,TGT,eng,deu,50,doc1,True,[],5,6",
        "u,s,1,TGT,eng,deu,10,doc1#bad,False,[],7,8",
        "u,ende-tutorial1,1,TGT,eng,deu,99,ende-tutorial1,False,[],9,10",
    ]
    ratings = read_ratings(save("esa.csv", "\n".join(rows)))
    assert ratings.table[["unit", "value"]].to_numpy().tolist() == [[0, 60], [1, 70]]


RANKED = '<translation system="x,y" rank="2"/><translation system="z" rank="1"/>'


@pytest.mark.parametrize(
    "export",
    [
        f"""<appraise-results><ranking-result><ranking-item id="4" user="u">{RANKED}</ranking-item>
        <ranking-item id="5" user="u" skipped="true"/></ranking-result></appraise-results>""",
        f"""<wmt16-results><HIT><ranking-task id="4"><ranking-result user="u">{RANKED}
        </ranking-result><ranking-result user="v" skipped="true"/></ranking-task></HIT>
        </wmt16-results>""",
    ],
)
def test_ranking_xml(save, export):
    texts = """<set><seg id="4"><source>Hund</source><translation system="x,y">hound</translation>
        <translation system="z">dog</translation></seg></set>"""
    ratings = read_ratings(save("export.xml", export), texts=save("input.xml", texts))
    assert given(ratings, "rater", *PAIR, "preference") == [["u", *PAIR.values(), "b"]]
    assert sum(ratings.skipped.values()) == 1


def test_five_way_rankings(save):
    systems = ",".join(f"system{n}Number,system{n}Id" for n in range(1, 6))
    ranks = ",".join(f"system{n}rank" for n in range(1, 6))
    row = "de,en,3,-1,3,j,-1,w,-1,x,-1,y,-1,z,-1,PLACEHOLDER"
    header = f"srclang,trglang,srcIndex,doucmentId,segmentId,judgeId,{systems},{ranks}"
    path = save("wmt.csv", f"{header}\n{row},2,1,2,-1,5\n{row},-1,-1,-1,-1,-1\n")
    pairs = given(read_ratings(path), "system_a", "system_b", "preference")
    assert pairs == [["w", "x", "b"], ["w", "y", "tie"], ["x", "y", "a"]]
    # With the texts, w and y turn out to be one output.
    texts = save("texts.csv", "segment,system,source,translation\n3,w,s,p\n3,x,s,q\n3,y,s,p\n")
    assert given(read_ratings(path, texts=texts), "system_a", "system_b") == [["w", "x"]]


def chat(*texts):
    roles = ["user", "assistant"][2 - len(texts) :]
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "Der Hund", "chosen": "the hound", "rejected": "the dog"},
        {"prompt": chat("Der Hund"), "chosen": chat("the hound"), "rejected": chat("the dog")},
        {"chosen": chat("Der Hund", "the hound"), "rejected": chat("Der Hund", "the dog")},
        {"src": "Der Hund", "chosen": "the hound", "rejected": "the dog"},
        {"chosen": "Der Hund\nthe hound", "rejected": "Der Hund\nthe dog"},
    ],
)
def test_chosen_and_rejected(save, row):
    ratings = read_ratings(save("data.jsonl", row))
    assert given(ratings, *PAIR, "preference") == [["Der Hund", "the hound", "the dog", "a"]]


def test_unpaired_preferences(save):
    rows = [{"prompt": "Hund", "completion": y, "label": y == "dog"} for y in ("dog", "cat")]
    assert given(read_ratings(save("data.json", rows)), "translation", "rating") == [
        *[["dog", 1], ["cat", 0]]
    ]


@pytest.mark.parametrize(
    "content",
    [
        [{"data": "text", "annotations": [1]}],
        [{"fields": 3, "responses": {"q": [{}]}}],
        [{"q.responses": [1, 2], "q.responses.users": ["u"]}],
        [1, 2],
    ],
)
def test_a_malformed_export_is_a_clear_error(save, content):
    with pytest.raises(UserError, match=r"export\.json"):
        read_ratings(save("export.json", content))
