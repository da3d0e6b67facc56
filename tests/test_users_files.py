"""No command harms a file of the user's, and outputs keep what is not theirs to change."""

import gzip
import json
import os
import shutil
import stat
import threading
import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import tiny

from hbfl.feedback.read import read_ratings
from hbfl.io.errors import UserError
from hbfl.io.reading import read_lines
from hbfl.io.segments import read_aligned
from hbfl.io.tables import read_tables, write_table
from hbfl.io.writing import check_output, write_lines
from hbfl.reporting.page import to_markdown
from hbfl.runs.cache import StageCache
from hbfl.runs.ownership import owning, refuse_foreign

STORED = Path(__file__).parent / "stored"
ESTIMATOR = f"estimator.checkpoint={STORED}/format-1/bilstm_cnn.ckpt"
RELIABILITY = "reliability ratings.path=r.csv logger=csv bootstrap=0"
RATINGS = "rater,item,rating\nx,1,3\ny,1,4\nx,2,1\ny,2,2\n"


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *[
            ("train", name)
            for name in ("progress/notes.txt", "policy.ckpt", "test.hyp", "model/config.json")
        ],
        *[("train", name) for name in ("train.log", "wandb/debug.log", ".hydra/config.yaml")],
        *[
            (RELIABILITY, name)
            for name in ("raters.csv", "report.html", "settings.json", "tables/raters.csv")
        ],
        ("study sources=a translations=[a,b]", "key.csv"),
        ("evaluate hypotheses=a references=b", "results.json"),
        ("report runs=.", "tables.md"),
        ("cache", "provenance.json"),
        ("train -m seed=1,2 hydra.sweep.dir=.", "multirun.yaml"),
        ("train -m seed=1,2 hydra.sweep.dir=.", "report/report.html"),
    ],
)
def test_a_users_file_stops_a_command_before_it_writes(hbfl, tmp_path, command, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text('{"mine": true}')
    before = contents(tmp_path)
    run = hbfl(*command.split(), "hydra.run.dir=.", cwd=tmp_path, check=False)
    assert run.code == 1 and "was not written by hbfl" in run.stderr
    assert contents(tmp_path) == before


def test_commands_share_a_folder_with_files_of_other_names(hbfl, tmp_path):
    mine = {"r.csv": RATINGS, "policy.ckpt": "mine", "progress/a": "mine", ".lock": "mine"}
    (tmp_path / "progress").mkdir()
    for name, text in mine.items():
        (tmp_path / name).write_text(text)
    job = [*RELIABILITY.split(), "hydra.run.dir=."]
    hbfl(*job, cwd=tmp_path), hbfl(*job, "seed=2", cwd=tmp_path)
    assert "progress was not written" in hbfl("train", job[-1], cwd=tmp_path, check=False).stderr
    (tmp_path / "cleaned.csv").write_text(mine.setdefault("cleaned.csv", "edited"))
    assert "has been changed since" in hbfl(*job, cwd=tmp_path, check=False).stderr
    assert {name: (tmp_path / name).read_text() for name in mine} == mine


def test_an_output_cannot_be_a_file_of_the_run(hbfl, tmp_path):
    job = [ESTIMATOR, "input=in.csv", "output=run/results.json"]
    assert "would overwrite" in hbfl("score", *job, cwd=tmp_path, check=False).stderr


def test_links_modes_and_pipes_stay_what_they_are(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_lines(link, ["a"])
    assert link.is_symlink() and real.read_text() == "a\n"
    assert stat.S_IMODE(real.stat().st_mode) == 0o600

    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=write_lines, args=(pipe, ["b"]), daemon=True).start()
    assert pipe.read_text() == "b\n" and pipe.is_fifo()
    with real.open("a") as appending:
        write_lines(Path(f"/dev/fd/{appending.fileno()}"), ["c"])
    assert real.read_text() == "a\nc\n"


def test_compressed_output_is_what_its_name_says(tmp_path):
    write_lines(tmp_path / "out.gz", ["Tür"])
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()).decode() == "Tür\n"
    with pytest.raises(UserError, match=r"end its name in \.gz"):
        check_output(tmp_path / "out.xz")


@pytest.fixture
def piped():
    def pipe(text):
        reading, writing = os.pipe()
        os.write(writing, text.encode())
        os.close(writing)
        return Path(f"/dev/fd/{reading}")

    return pipe


def test_inputs_may_be_pipes(piped):
    assert read_aligned(piped("a\nb\n"), piped("c\nd\n")) == [["a", "b"], ["c", "d"]]
    with pytest.raises(UserError, match=r"has 1 lines but .* has 3"):
        read_aligned(piped("a\n"), piped("c\nd\ne"))
    for text in RATINGS, '[{"item": 1, "rating": 3}]':
        assert read_ratings(piped(text)).table["value"][0] == 3


def test_score_keeps_an_existing_reward_and_the_types_of_cells(hbfl, tmp_path):
    row = ["Kind", "'-ish", 0.123456789012, 7, "007", datetime(2020, 1, 2, 3, 4), True]
    book = openpyxl.Workbook()
    for cells in ["source", "translation", "Reward", "n", "id", "when", "ok"], row:
        book.active.append(cells)
    book.save(tmp_path / "in.xlsx")
    job = ["score", ESTIMATOR, "input=in.xlsx", "output=out.xlsx"]
    assert "column=new_reward" in hbfl(*job, cwd=tmp_path, check=False).stderr
    hbfl(*job, "column=new_reward", cwd=tmp_path)
    header, (*kept, reward) = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert (header[-1], kept, type(reward)) == ("new_reward", row, float)


def test_numbers_of_a_csv_become_a_workbooks_numbers(hbfl, tmp_path):
    (tmp_path / "in.csv").write_text("source,translation,n,id\nKind,child,1.5,007\n")
    hbfl("score", ESTIMATOR, "input=in.csv", "output=out.xlsx", cwd=tmp_path)
    assert list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1][2:4] == (1.5, "007")


@pytest.mark.parametrize("ending", ["csv", "tsv", "xlsx", "json"])
def test_a_leading_apostrophe_is_kept_whoever_wrote_the_file(tmp_path, ending):
    texts = ["'-ish", "'=1", "''+a", "'-5", "'Tis", "'@home'"]
    pd.DataFrame({"source": texts}).to_csv(tmp_path / "theirs.csv", index=False)
    write_table(tmp_path / f"ours.{ending}", pd.DataFrame({"source": [*texts, "=1"]}))
    for name, expected in ("theirs.csv", texts), (f"ours.{ending}", [*texts, "=1"]):
        assert read_tables(tmp_path / name, {"source"})[0].rows["source"].tolist() == expected


def test_json_keeps_every_digit(tmp_path):
    write_table(tmp_path / "t.json", pd.DataFrame({"x": [1.234567890123e-9, None]}))
    assert json.loads((tmp_path / "t.json").read_text()) == [{"x": 1.234567890123e-9}, {"x": None}]


def test_a_workbook_on_a_full_disk_is_a_clear_error(hbfl, tmp_path):
    pd.DataFrame({"source": tiny.SOURCES, "translation": tiny.REFERENCES}).to_csv(
        tmp_path / "in.csv"
    )
    job = [ESTIMATOR, "input=in.csv", "output=out.xlsx"]
    run = hbfl("score", *job, cwd=tmp_path, env={"DISK_SIZE": "9000"}, check=False)
    assert run.stderr.splitlines()[-1].startswith("Error: Cannot write out.xlsx")


@pytest.mark.parametrize("cell", ["XFD1048576", "CU1000000"])
def test_a_distant_cell_is_refused(tmp_path, cell):
    book = openpyxl.Workbook()
    book.active.append(["item", "rating"])
    book.active[cell] = 1
    book.save(tmp_path / "far.xlsx")
    with pytest.raises(UserError, match="stray cell"):
        read_ratings(tmp_path / "far.xlsx")


def test_a_workbook_that_expands_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("hbfl.io.tables.workbooks.MAX_BYTES", 10**6)
    write_table(tmp_path / "t.xlsx", pd.DataFrame({"item": [1], "rating": [2]}))
    with zipfile.ZipFile(tmp_path / "t.xlsx", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/more.xml", bytes(10**6))
    with pytest.raises(UserError, match="the limit"):
        read_ratings(tmp_path / "t.xlsx")


def test_deep_json_is_a_clear_error(tmp_path):
    (tmp_path / "deep.json").write_text("[" * 100_000)
    with pytest.raises(UserError, match="nested too deeply"):
        read_ratings(tmp_path / "deep.json")


def test_a_cached_stage_that_was_cut_short_is_computed_again(tmp_path):
    def fetch():
        return (
            StageCache(tmp_path).fetch("s", {}, lambda f: write_lines(f / "out", ["a", "b"]))
            / "out"
        )

    fetch().write_text("a\n")
    assert read_lines(fetch()) == ["a", "b"]


def test_a_complete_cache_is_only_read(tmp_path, monkeypatch):
    folder = StageCache(tmp_path).fetch("s", {}, lambda _: None)

    def refuse(*_, **__):  # modes do not bind root
        raise OSError(30, "Read-only file system")

    for name in "open", "utime", "mkdir":
        monkeypatch.setattr(os, name, refuse)
    assert StageCache(tmp_path).fetch("s", {}, None) == folder
    with pytest.raises(UserError, match="Choose another cache_dir"):
        StageCache(tmp_path).fetch("other", {}, None)


def test_users_text_steers_neither_markdown_nor_the_terminal(hbfl, tmp_path):
    assert r"a\|b \<i\> c" in to_markdown(pd.DataFrame({"x": ["a|b <i>\nc"]}))
    (tmp_path / "r.csv").write_text(RATINGS + "\x1b[2Jz,1,3\n\x1b[2JZ,2,3\n")
    run = hbfl(*RELIABILITY.split(), cwd=tmp_path)
    assert r"\x1b[2Jz" in run.stdout and "\x1b" not in run.stdout + run.stderr


@pytest.fixture
def released(tmp_path):
    """Run folders of format 1, on a tiny random model. Never regenerate them."""
    return shutil.copytree(STORED / "runs-1", tmp_path / "released")


def again(hbfl, root, command, name, *changes, check=True):
    overrides = (root / name / ".hydra/overrides.yaml").read_text().replace("- ", "").split()
    return hbfl(command, *overrides, *changes, f"hydra.run.dir={name}", cwd=root, check=check)


def test_a_finished_run_of_format_1_opens_whole(hbfl, released):
    before = contents(released / "finished")
    del before[released / "finished/train.log"]
    run = again(hbfl, released, "train", "finished")
    assert "finished already" in run.stderr and "not checked for test sources" in run.stdout
    assert contents(released / "finished").items() >= before.items()
    assert "seed was 1" in again(hbfl, released, "train", "finished", "seed=2", check=False).stderr
    report = hbfl("report", f"runs={released}", "logger=csv")
    assert (report.results["runs"], report.results["failed"]) == (2, 1)
    assert "not checked" in (report.folder / "tables.md").read_text()
    again(hbfl, released, "reliability", "reliability")


def test_an_unfinished_run_of_format_1_resumes(hbfl, released):
    run = again(hbfl, released, "train", "unfinished")
    assert "Resuming after step 28" in run.stderr
    assert json.loads((released / "unfinished/results.json").read_text())["steps"] == 40


def test_a_study_of_format_1_reads_back(released):
    book = openpyxl.load_workbook(path := released / "study/sheets/rater-1.xlsx")
    for number, row in enumerate(book["Ratings"].iter_rows(min_row=2)):
        row[-1].value = 1 + number % 5
    book.save(path)
    table = read_ratings(path, texts=released / "study/key.csv").table
    assert (table["translation"].str.startswith("- ") == (table["system"] == "2: other.en")).all()
    assert len(table) == 10 and table["system"].nunique() == 2


def test_a_users_note_among_saved_progress_stays(hbfl, released):
    (note := released / "unfinished/progress/notes.txt").write_text("mine")
    again(hbfl, released, "train", "unfinished")
    assert list(note.parent.iterdir()) == [note]


def test_an_edit_inside_an_output_folder_stops_a_rerun(tmp_path):
    with owning(tmp_path, ["model"]):
        write_lines(tmp_path / "model/prompt.txt", ["Translate:"])
    refuse_foreign(tmp_path, ["model"])
    write_lines(tmp_path / "model/prompt.txt", ["Mine:"])
    with pytest.raises(UserError, match=r"prompt\.txt has been changed"):
        refuse_foreign(tmp_path, ["model"])


def test_a_weights_file_is_no_checkpoint(hbfl, tmp_path):
    path = tiny.save_model("t5", tmp_path) / "model.safetensors"
    run = hbfl("train", f"policy.checkpoint={path}", "logger=csv", check=False)
    assert run.stderr.splitlines()[-1].endswith("is not an hbfl checkpoint.")
