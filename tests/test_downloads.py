"""Downloading and converting, against a server on loopback."""

import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pandas as pd
import pytest

from hbfl.data.corpus import Corpus, ParallelFiles
from hbfl.data.wmt_ted import files, remotes
from hbfl.data.wmt_ted.corpora import plain_lines
from hbfl.io.downloads import Remote, fetch
from hbfl.io.errors import UserError
from hbfl.io.reading import read_lines, read_text
from hbfl.runs.cache import StageCache


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A folder whose files stand in for every address, by name."""
    folder = tmp_path / "served"
    folder.mkdir()
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def from_loopback(remote, folder):
        url = f"http://127.0.0.1:{server.server_port}/{remote.name}"
        return fetch(remote._replace(url=url), folder)

    monkeypatch.setattr(files, "fetch", from_loopback)
    yield folder
    server.shutdown()
    server.server_close()


@pytest.fixture
def cache(tmp_path):
    return StageCache(tmp_path / "cache")


@pytest.fixture
def talks(served, monkeypatch):
    """A small archive in the layout of the TED one, pinned in its place."""
    texts = {"de": "Tom &amp; ich.\nEins\rzwei.\n", "en": "Tom &amp; me.\nOne two.\n"}
    with tarfile.open(served / "de-en.tgz", "w:gz") as tar:
        for language, text in texts.items():
            raw = f"<url>x</url>\n<talkid>1</talkid>\n<title>T</title>\n{text}".encode()
            member = tarfile.TarInfo(f"de-en/train.tags.de-en.{language}")
            member.size = len(raw)
            tar.addfile(member, io.BytesIO(raw))
    digest = hashlib.sha256((served / "de-en.tgz").read_bytes()).hexdigest()
    (corpus,) = remotes.CORPORA["adapt.train"]
    pinned = corpus._replace(archive=Remote(corpus.archive.url, f"sha256:{digest}"))
    monkeypatch.setitem(remotes.CORPORA, "adapt.train", [pinned])
    return served / "de-en.tgz"


def test_a_corpus_is_downloaded_once_with_a_progress_bar(talks, cache, capsys):
    prefixes = files.locate("adapt.train", None, cache)
    assert "100%" in capsys.readouterr().err
    corpus = Corpus.of(ParallelFiles(prefixes, "de", "en"))
    assert corpus.sources == ["Tom & ich.", "Eins zwei."]
    assert corpus.references == ["Tom & me.", "One two."]
    talks.unlink()
    assert files.locate("adapt.train", None, cache) == prefixes


def test_a_failed_download_says_what_to_put_where_and_that_works(talks, cache):
    aside = talks.rename(talks.with_name("aside"))
    with pytest.raises(UserError, match=r"http://\S+/de-en\.tgz") as failure:
        files.locate("adapt.train", None, cache)
    place = cache.root / "downloads" / "de-en.tgz"
    assert str(place) in str(failure.value)
    aside.rename(place)
    assert (
        len(Corpus.of(ParallelFiles(files.locate("adapt.train", None, cache), "de", "en")).sources)
        == 2
    )


def test_a_changed_file_is_refused(talks, cache):
    talks.write_bytes(b"something else")
    with pytest.raises(UserError, match="checksum is wrong"):
        files.locate("adapt.train", None, cache)
    assert not list((cache.root / "downloads").iterdir())


@pytest.mark.parametrize("feedback", ["cardinal", "pairwise"])
def test_the_published_judgements_become_the_reference_tables(shared, served, cache, feedback):
    (tidy,) = files.locate(feedback, shared, cache)
    for file in (tidy.parent / "original").rglob("*.*"):
        (served / file.name).symlink_to(file)
    (built,) = files.locate(feedback, None, cache)
    tables = [pd.read_csv(path, keep_default_na=False) for path in (built, tidy)]
    for table in tables:
        table["rater"] = table["rater"].factorize()[0]
    unguarded = tables[0].replace(r"^'(?=[-=+@])", "", regex=True)
    pd.testing.assert_frame_equal(unguarded, tables[1], check_like=True)


@pytest.mark.parametrize(
    ("original", "plain"),
    [
        ("iwslt14-deen/original/IWSLT14.TED.tst2012.de-en.en.xml", "iwslt14-deen/tst2012.en"),
        ("iwslt14-deen/original/IWSLT14.TED.dev2010.de-en.de.xml", "iwslt14-deen/dev2010.de"),
        (
            "wmt16-rr-deen/original/newstest2016-deen-src.de.sgm",
            "wmt-newstest-deen/newstest2016.de",
        ),
    ],
)
def test_markup_becomes_the_reference_text(shared, original, plain):
    assert plain_lines(original, read_text(shared / original)) == read_lines(shared / plain)
