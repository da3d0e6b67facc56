"""The tutorial's inputs, from TED talks: python -m benchmarks.tutorial_inputs DATA FOLDER [STUDY]

It writes FOLDER/text, and for a finished study FOLDER/ratings.csv. The raters are simulated: each
gives chrF against the hidden reference, plus noise and a bias of their own, on a 5-point scale.
FOLDER/corrected.csv has the same, with the reference as each translation's simulated correction.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import sacrebleu

NOISE = 1.05  # in standard deviations of chrF, which gives an alpha near 0.4


def _lines(data, name):
    return (data / "iwslt14-deen" / name).read_text().splitlines()


def write_texts(data, folder, dev=("dev2010", 400), test=("tst2012", None)):
    """Each part is a corpus and how many of its lines to take, evenly spaced."""
    (folder / "text").mkdir(parents=True, exist_ok=True)
    for part, (name, count) in {"train": ("train", None), "dev": dev, "test": test}.items():
        for language in ["de"] if part == "train" else ["de", "en"]:
            lines = np.array(_lines(data, f"{name}.{language}"))
            chosen = lines[np.linspace(0, len(lines) - 1, count or len(lines)).round().astype(int)]
            (folder / "text" / f"{part}.{language}").write_text("\n".join(chosen) + "\n")


def write_ratings(data, folder, study, seed=0):
    sources = (" ".join(line.split()) for line in _lines(data, "train.de"))
    references = dict(zip(sources, _lines(data, "train.en"), strict=True))
    random, sheets = np.random.default_rng(seed), []
    for path in sorted(study.glob("label_studio/*.json")):
        rows = pd.DataFrame(task["data"] for task in json.loads(path.read_text()))
        chrf = np.array(
            [
                sacrebleu.sentence_chrf(y, [references[" ".join(x.split())]]).score
                for x, y in zip(rows["source"], rows["translation"], strict=True)
            ]
        )
        felt = (chrf - chrf.mean()) / chrf.std() + random.normal(0, NOISE, len(rows))
        rating = (3 + random.normal(0, 0.3) + 0.8 * felt).round().clip(1, 5)
        sheets.append(rows[["source", "translation"]].assign(rater=path.stem, rating=rating))
    (ratings := pd.concat(sheets)).to_csv(folder / "ratings.csv", index=False)
    corrections = [references[" ".join(source.split())] for source in ratings["source"]]
    ratings.assign(correction=corrections).to_csv(folder / "corrected.csv", index=False)


if __name__ == "__main__":
    data, folder, *studies = map(Path, sys.argv[1:])
    write_texts(data, folder)
    for study in studies:
        write_ratings(data, folder, study)
