import threading
import time

import pytest

from hbfl.data.corpus import Corpus, ParallelFiles
from hbfl.io.errors import UserError
from hbfl.io.provenance import digest_texts
from hbfl.io.reading import read_lines
from hbfl.io.writing import atomic, write_lines
from hbfl.runs.cache import StageCache

LINES = ["Die Tür ist schön.", "", "Größer als „drei“ Äpfel für 5 €"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, end):
    (tmp_path / "text").write_bytes((end.join(LINES) + end).encode(encoding))
    assert read_lines(tmp_path / "text") == LINES


def test_only_a_line_feed_ends_a_line(tmp_path):
    line = "a\u2028b\x85c\rd\x0ce"
    (tmp_path / "in").write_bytes(f"{line}\nf".encode())
    assert read_lines(tmp_path / "in") == [line, "f"]
    write_lines(tmp_path / "out", [line, "f\ng"])
    assert (tmp_path / "out").read_bytes() == b"a b c d e\nf g\n"


def test_parallel_files_must_match_but_for_blank_lines_at_the_end(tmp_path):
    (tmp_path / "v1.0.de").write_text("a\n\nc\n\n\n")
    (tmp_path / "v1.0.en").write_text("x\ny\nz")
    assert Corpus.of(ParallelFiles([tmp_path / "v1.0"], "de", "en")).sources == ["a", "", "c"]
    (tmp_path / "v1.0.de").write_text("a\nb\n")
    with pytest.raises(UserError, match=r"has 2 lines but .* has 3"):
        Corpus.of(ParallelFiles([tmp_path / "v1.0"], "de", "en"))


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "file"
    path.write_text("old")
    with pytest.raises(UserError, match="Cannot write"), atomic(path) as draft:
        draft.write_text("half")
        raise OSError
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_stage_is_computed_once_per_key_even_in_parallel(tmp_path):
    calls = []

    def compute(folder):
        calls.append(folder)
        time.sleep(0.1)

    jobs = [
        threading.Thread(target=StageCache(tmp_path).fetch, args=("stage", {"k": k}, compute))
        for k in (1, 1, 1, 2)
    ]
    for job in jobs:
        job.start()
    for job in jobs:
        job.join()
    assert len(calls) == 2


def test_a_failed_stage_is_not_served(tmp_path):
    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        StageCache(tmp_path).fetch("stage", {}, fail)
    folder = StageCache(tmp_path).fetch("stage", {}, lambda folder: (folder / "whole").touch())
    assert {file.name for file in folder.iterdir()} == {"whole", "key.json", "sizes.json"}


def test_digests_see_where_texts_end():
    assert digest_texts(["ab", "c"]) != digest_texts(["a", "bc"])
