"""Where each part of the real data is: under a root folder, or downloaded into the cache."""

from functools import partial
from pathlib import Path

from hbfl.data.wmt_ted import remotes
from hbfl.data.wmt_ted.corpora import unpack
from hbfl.data.wmt_ted.judgements import wmt16_rankings, wmt17_assessments
from hbfl.io import UserError
from hbfl.io.downloads import fetch
from hbfl.io.tables import write_table
from hbfl.runs.cache import StageCache

LAYOUT = {
    "pretrain.train": ["wmt-train-slice/europarl", "wmt-train-slice/mixed"],
    "pretrain.valid": ["wmt-newstest-deen/newstest2016"],
    "adapt.train": ["iwslt14-deen/train"],
    "adapt.valid": ["iwslt14-deen/dev2010"],
    "adapt.test": ["iwslt14-deen/tst2012"],
    "cardinal": ["wmt17-da-deen/ratings.csv.gz"],
    "pairwise": ["wmt16-rr-deen/preferences.csv.gz"],
}
_RATINGS = {"cardinal": wmt17_assessments, "pairwise": wmt16_rankings}


def locate(name: str, root: Path | None, cache: StageCache) -> list[Path]:
    """The file prefixes of a corpus such as adapt.test, or the file of one type of ratings."""
    if root is None:
        return _download(name, cache)
    if not root.is_dir():
        raise UserError(f"data.root: there is no folder {root}.")
    return [root / part for part in LAYOUT[name]]


def _download(name: str, cache: StageCache) -> list[Path]:
    """Only what the run needs is fetched: a pretrained policy never waits for WMT17."""
    get = partial(fetch, folder=cache.root / "downloads")
    if name in _RATINGS:

        def convert(folder: Path) -> None:
            write_table(folder / "ratings.csv", _RATINGS[name](get))

        return [cache.fetch("corpora", {"ratings": name}, convert) / "ratings.csv"]

    def extract(corpus: remotes.Packed, folder: Path) -> None:
        unpack(corpus, get(corpus.archive), folder / "text")

    return [
        cache.fetch("corpora", corpus._asdict(), partial(extract, corpus)) / "text"
        for corpus in remotes.CORPORA[name]
    ]
