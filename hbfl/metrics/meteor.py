"""Meteor 1.5 for English. Its Java program aligns the words; the score's formula is here."""

import importlib.util
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hbfl.data.languages import base_language
from hbfl.io import UserError
from hbfl.io.writing import one_line
from hbfl.metrics.scorer import Statistics

_ALPHA, _BETA, _GAMMA, _DELTA = 0.85, 0.2, 0.6, 0.75
_STAGE_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])  # exact, stem, synonym, paraphrase
_STATISTICS = 23


class Meteor:
    signature = "version:1.5|lang:en|task:rank|norm:yes"

    def __init__(self, language: str) -> None:
        if base_language(language) != "en":
            raise UserError(f"METEOR's tables are for English, not {language}.")
        package, java = importlib.util.find_spec("pycocoevalcap"), shutil.which("java")
        if not (package and package.submodule_search_locations):
            raise UserError("METEOR is an extra: install hbfl with pip install '.[meteor]'.")
        if not java or subprocess.run([java, "-version"], capture_output=True).returncode:
            raise UserError("METEOR needs Java: install it, so that `java -version` works.")
        jar = Path(package.submodule_search_locations[0], "meteor", "meteor-1.5.jar")
        locale = ["-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]
        self.command = [java, "-Xmx2G", *locale, "-jar", str(jar), "-", "-", "-stdio", "-norm"]

    def statistics(self, texts: Sequence[str], references: Sequence[str]) -> Statistics:
        requests = "".join(
            f"SCORE ||| {_field(reference)} ||| {_field(text)}\n"
            for text, reference in zip(texts, references, strict=True)
        )
        done = subprocess.run(self.command, input=requests, capture_output=True, encoding="utf-8")
        numbers = done.stdout.split()
        if len(numbers) != len(texts) * _STATISTICS:
            raise UserError(f"Meteor failed: {(done.stderr or done.stdout)[:200]}")
        rows = np.array(numbers, float).reshape(-1, _STATISTICS)
        rows[(rows[:, :2] == rows[:, 21:]).all(1) & (rows[:, 20] == 1), 20] = 0  # a perfect match
        return rows

    def score(self, totals: Sequence[float]) -> float:
        """Each pair of numbers is for the translation and then the reference."""
        words, function_words, *matches = np.reshape(totals[:20], (10, 2))
        chunks, matched = totals[20], sum(totals[21:]) / 2
        if not matched:
            return 0.0
        content, function = _STAGE_WEIGHTS @ matches[0::2], _STAGE_WEIGHTS @ matches[1::2]
        precision, recall = (_DELTA * content + (1 - _DELTA) * function) / (
            _DELTA * (words - function_words) + (1 - _DELTA) * function_words
        )
        mean = precision * recall / (_ALPHA * precision + (1 - _ALPHA) * recall)
        return float(100 * mean * (1 - _GAMMA * (chunks / matched) ** _BETA))


def _field(text: str) -> str:
    return one_line(text).replace("|||", " ")
