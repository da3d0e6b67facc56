"""Rating files as people save them, and what is learned from them."""

import gzip
import json
from dataclasses import replace

import pandas as pd
import pytest

from hbfl.feedback.direction import check_direction
from hbfl.feedback.questionnaire import read_questionnaire
from hbfl.feedback.read import read_ratings
from hbfl.feedback.targets import training_targets
from hbfl.io.errors import UserError
from hbfl.io.tables import read_tables, write_table

CLEAN = pd.DataFrame(
    {
        "rater": ["007", "007", "NA", "NA", "7"],
        "source": ["Die Tür, schön; größer", '"Nein", sagte er', "None", "Für Äpfel", "None"],
        "translation": ["The door", '"No," he said', "null", "- For apples", "=1+1"],
        "rating": [4.5, 1.0, 3.0, 2.0, 5.0],
    }
)
CSV = CLEAN.to_csv(index=False)
SEMICOLONS = CLEAN.to_csv(index=False, sep=";", decimal=",")
RAW_TSV = "\n".join("\t".join(map(str, row)) for row in [CLEAN.columns, *CLEAN.to_numpy()])
SAVED = {
    "plain.csv": CSV.encode(),
    "bom.CSV": CSV.encode("utf-8-sig"),
    "excel.csv": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "hint.csv": f"sep=;\n{SEMICOLONS}".encode(),
    "unicode.txt": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "raw.tsv": RAW_TSV.encode(),
    "title.csv": f'Ratings, by rater, "draft\n\n,,,\n{CSV},,,\n\n'.encode(),
    "case.csv": CSV.replace("rater,source,translation", "Rater, SOURCE ,Translation").encode(),
    "aliases.csv": CSV.replace(
        "rater,source,translation,rating", "annotator,src,mt,score"
    ).encode(),
    "comma.csv": SEMICOLONS.replace("rating", "rating;Notes, if any", 1).encode(),
    "spaces.csv": CSV.replace("\nNA", "\n  \nNA").replace("Die ", "Die\xa0").encode(),
    "indexed.csv": CLEAN.to_csv().encode(),
    "zipped.csv.gz": gzip.compress(CSV.encode()),
    "list.json": CLEAN.to_json(orient="records", indent=2).encode(),
    "wrapped.json": json.dumps({"ratings": CLEAN.to_dict("records")}).encode(),
    "lines.jsonl.gz": gzip.compress(CLEAN.to_json(orient="records", lines=True).encode()),
}


@pytest.fixture
def read(tmp_path):
    def from_text(content, name="ratings.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_ratings(tmp_path / name, **options)

    return from_text


def assert_clean(ratings):
    assert ratings.as_given()[CLEAN.columns].to_dict("list") == CLEAN.to_dict("list")


@pytest.mark.parametrize("name", SAVED)
def test_however_it_was_saved(read, name):
    assert_clean(read(SAVED[name], name))


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.json", "t.jsonl", "t.xlsx"])
def test_what_is_written_reads_back(tmp_path, name):
    write_table(tmp_path / name, CLEAN)
    assert_clean(read_ratings(tmp_path / name))


def test_a_unicode_line_separator_stays_inside_its_json_line(read):
    table = read('{"source": "a\u2028b", "translation": "c", "rating": 1}\n', "t.jsonl").table
    assert table["source"].tolist() == ["a\u2028b"]


def test_text_never_becomes_a_formula(tmp_path):
    table = pd.DataFrame({"=a": ["=1+1", "@SUM(1)", "-2+3", "-2.5", "+cmd"], "n": -1})
    write_table(tmp_path / "t.csv", table)
    assert (tmp_path / "t.csv").read_text().split() == [
        *["'=a,n", "'=1+1,-1", "'@SUM(1),-1", "'-2+3,-1", "-2.5,-1", "'+cmd,-1"]
    ]
    write_table(tmp_path / "t.xlsx", table)
    assert read_tables(tmp_path / "t.xlsx", {"n"})[0].rows["=a"].tolist() == table["=a"].tolist()


def test_a_workbook_with_instructions_and_a_title(tmp_path):
    options = {"options": {"strings_to_formulas": False}}
    with pd.ExcelWriter(tmp_path / "book.xlsx", "xlsxwriter", engine_kwargs=options) as book:
        pd.DataFrame({"Read me": ["rating", "from 1 to 5"]}).to_excel(book, sheet_name="Help")
        CLEAN.to_excel(book, sheet_name="Data", startrow=3, startcol=1, index=False)
        book.sheets["Data"].write(0, 0, "Our study")
    assert_clean(read_ratings(tmp_path / "book.xlsx"))


def test_each_sheet_with_ratings_is_a_rater(tmp_path):
    sheets = {
        "Ann": {"item": [1], "rating": [4], "reference": ["r"]},
        "Texts": {"item": [1], "source": ["s"], "translation": ["t"], "system": ["x"]},
        "Bo": {"item": [1], "rating": [2]},
    }
    with pd.ExcelWriter(tmp_path / "book.xlsx", "xlsxwriter") as book:
        for name, columns in sheets.items():
            pd.DataFrame(columns).to_excel(book, sheet_name=name, index=False)
    table = read_ratings(tmp_path / "book.xlsx").table
    assert table[["rater", "value"]].to_numpy().tolist() == [["Ann", 4], ["Bo", 2]]


@pytest.mark.parametrize("column", ["id", "source"])
def test_batches_with_a_column_per_rater_hold_different_items(tmp_path, column):
    for batch in "12":
        (tmp_path / f"{batch}.csv").write_text(f"{column},Ann,Bo,Cy\nx{batch},1,2,skip\n")
    assert list(read_ratings(tmp_path).counts().values()) == [4, 2, 2, 2]


def test_a_merged_cell_stands_for_all_its_rows(tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx", "xlsxwriter") as book:
        CLEAN.replace("=1+1", "x").to_excel(book, sheet_name="Data", index=False)
        book.sheets["Data"].merge_range("A2:A3", "007")
    assert read_ratings(tmp_path / "book.xlsx").table["rater"].tolist() == CLEAN["rater"].tolist()


def test_a_quotation_mark_in_a_tsv_swallows_no_rows(read):
    text = 'rater\tsource\ttranslation\trating\nx\t"Ja\tyes\t1\nx\tnein."\tno\t2\n'
    assert read(text, "t.tsv").table["source"].tolist() == ['"Ja', 'nein."']


def test_files_in_a_folder_without_a_rater_column_are_one_rater_each(tmp_path):
    (tmp_path / "j.smith.csv").write_text("item,rating\n1,4\n2,\n")
    (tmp_path / "j.doe.tsv").write_text("Item\tRating\n1\t5\n2\t3\n")
    (tmp_path / "~$lock.xlsx").write_text("x")
    ratings = read_ratings(tmp_path)
    assert ratings.as_given().to_numpy()[:, :3].tolist() == [
        *[["j.doe", "1", 5], ["j.doe", "2", 3], ["j.smith", "1", 4]]
    ]
    assert ratings.skipped == {"without an answer": 1}


def test_a_column_per_rater(read):
    ratings = read(
        "No.,Source,Translation,Ann,Bo,Mean,Notes\n1,x,y,4,5,4.5,ok\n2,x,z,,1,1,\nMean,,,4,3\n"
    )
    judged = ratings.table[["rater", "translation", "value"]].to_numpy().tolist()
    assert judged == [["Ann", "y", 4], ["Bo", "y", 5], ["Bo", "z", 1]]
    pairs = read("item,Ann,Bo\n1,A,tie\n2,b,b\n")
    assert pairs.feedback == "pairwise" and pairs.table["value"].tolist() == [1, 0, -1, -1]


def test_a_raters_name_may_change_case(read):
    assert set(read("rater,item,rating\nAnn,1,2\nann ,2,3\nANN.,3,3\n").table["rater"]) == {"Ann"}


def test_other_column_names(read):
    names = {"rater": "Wer", "item": "Satz", "rating": "Note"}
    assert read("Wer;Satz;Note;rating\nx;1;2;5\n", columns=names).table["value"].tolist() == [2]


def test_labels(read):
    ratings = read("rater,item,rating\nx,1,Good\ny,1,good\nx,2,none\n", level="nominal")
    assert ratings.table["value"].tolist() == [0, 0, 1] and not ratings.numeric
    scale = read("rater,item,rating\nx,1,4 - good\ny,1,1 (bad)\nx,2,n/a\n")
    assert scale.table["value"].tolist() == [4, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            'Title\nrater,item,Rating\nx,"a\nb",1\n\nx,2,good\n',
            "line 6, column Rating: 'good' is not",
        ),
        ("rater,item,rating\nx,1,inf\n", "line 2, column rating: 'inf' is not"),
        ("rater,item,rating\nx,1,3-4\n", "'3-4' is not a number"),
        ("rater,item,preference\nx,1,1\n", "line 2, column preference: '1' is not a, b or tie"),
        ("rater;item;rating\nx;1;1,250\nx;2;900\n", "line 2, column rating: '1,250' may hold"),
        ("rater,item,rating\nx,1,3,5\n", "line 2: 4 cells under 3 columns"),
        ('rater,item,rating\nx,"1,3\ny,1,4\n', "line 2: a quotation mark"),
        ("rater,item,rating\nx,1,3\n,2,3\n", "line 3, column rater: the rater is empty"),
        ("rater,item,rating,Rating\nx,1,3,4\n", "rating and Rating could each be"),
        ("rater,item,stars\nx,1,3\n", r"no column rating \(found: rater, item, stars\)"),
        ("rater,item,rating\nx,1,3-May\n", "'3-May' is not a number"),
        ("rater,source,text,rating\nx,s,a,1\nx,s,b,2\n", "does not say what was rated"),
        ("who,item,stars\n1,a,3\n2,a,4\n", "no column rating"),
        ("rater\tsource\tmt\trating\nx\ts\ta\t1\nx\ts\tb\nc\t2\n", "line 4: this is the rest"),
        ("rater,rating\nx,3\n", "does not say what was rated"),
        ("rater,item,rating\n", "holds no judgements"),
        ("", "is empty"),
    ],
)
def test_a_fault_is_named_with_its_place(read, text, message):
    with pytest.raises(UserError, match=rf"ratings\.csv.*{message}"):
        read(text)


def test_cardinal_targets_by_hand(read):
    # x: z = -1, 0, 1. y gives 5 to everything: z = 0. Means: -0.5, 0, 1.
    text = "rater,source,translation,rating\nx,s,a,1\nx,s,b,2\nx,s,c,3\ny,s,a,5\ny,s,b,5\n"
    assert training_targets(read(text))["target"].tolist() == pytest.approx([0, 1 / 3, 1])
    assert training_targets(read(text), normalize=False)["target"].tolist() == [0, 1, 0]
    part = training_targets(read(text.removesuffix("x,s,c,3\ny,s,a,5\ny,s,b,5\n")), False)
    assert training_targets(read(text), False, like=part)["target"].tolist() == [2, 2.5, 2]
    errors = training_targets(read(text, higher_is_better=False))
    assert errors["target"].tolist() == pytest.approx([1, 2 / 3, 0])


def test_q_counts_a_tie_as_half_whichever_side_came_first(read):
    rows = "s,p,q,a\ns,q,p,b\ns,q,p,tie\ns,q,p,a\n"
    ratings = read(f"source,translation_a,translation_b,preference\n{rows}")
    assert training_targets(ratings).to_numpy().tolist() == [
        ["s", "p", "q", 0.625, 2, 1, "pairwise"]
    ]
    counts_errors = replace(ratings, higher_is_better=False)  # says nothing about preferences
    assert training_targets(counts_errors)["target"].item() == 0.625
    assert ratings.as_given().iloc[:, 1:].to_csv(index=False, header=False) == rows


def test_error_counts_are_told_from_ratings(read):
    words = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
    rows = [f"s{i},{' '.join(words[i % 10 :])},{' '.join(words)},{i % 10}" for i in range(40)]
    text = "\n".join(["source,translation,reference,rating", *rows])
    check_direction(read(text, higher_is_better=False))
    with pytest.raises(UserError, match=r"ratings\.higher_is_better"):
        check_direction(read(text))


def test_the_questionnaire(tmp_path):
    path = tmp_path / "q.csv"
    path.write_text(
        "Rater;Feedback type;Score\nx;5-point;4\ny;Cardinal;6\nz;pairwise;7\nw;pairwise;\n"
    )
    table = read_questionnaire(path)
    assert table["mean"].to_dict() == {"cardinal": 5, "pairwise": 7}
    assert table["raters"].tolist() == [2, 1]
    path.write_text("rater,feedback,score\nx,pairwise,11\n")
    with pytest.raises(UserError, match="line 2, column score: 11 is not from 1 to 10"):
        read_questionnaire(path)
