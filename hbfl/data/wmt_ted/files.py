"""Where each part of the real data is: under a root folder, or downloaded into the cache."""

from pathlib import Path

from hbfl.runs.cache import StageCache
from hbfl.runs.errors import UserError

LAYOUT = {
    "pretrain.train": ["wmt-train-slice/europarl", "wmt-train-slice/mixed"],
    "pretrain.valid": ["wmt-newstest-deen/newstest2016"],
    "adapt.train": ["iwslt14-deen/train"],
    "adapt.valid": ["iwslt14-deen/dev2010"],
    "adapt.test": ["iwslt14-deen/tst2012"],
    "cardinal": ["wmt17-da-deen/ratings.csv.gz"],
    "pairwise": ["wmt16-rr-deen/preferences.csv.gz"],
}


def locate(name: str, root: Path | None, cache: StageCache) -> list[Path]:
    """The file prefixes of a corpus such as adapt.test, or the file of one type of ratings."""
    if root is None:
        raise UserError("Set data.root.")
    if not root.is_dir():
        raise UserError(f"data.root: there is no folder {root}.")
    return [root / part for part in LAYOUT[name]]
