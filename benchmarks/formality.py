"""The shares of informal and formal sentences: python -m benchmarks.formality PREFIX OUTPUT ...

PREFIX is a part of CoCoA-MT, such as DATA/cocoa-ende/test. An output has a style if it has all the
words of a phrase that the translators marked for that style, and of none marked for the other.
"""

import re
import sys
from pathlib import Path


def matches(marked, outputs):
    for line, output in zip(marked.read_text().splitlines(), outputs, strict=True):
        phrases = re.findall(r"\[F\](.*?)\[/F\]", line)
        yield any(set(phrase.split(" ")) <= set(output.split(" ")) for phrase in phrases)


def shares(prefix, outputs):
    found = (matches(Path(f"{prefix}-{style}.marked"), outputs) for style in ("informal", "formal"))
    labels = list(zip(*found, strict=True))
    return [labels.count(label) / len(labels) for label in ((True, False), (False, True))]


if __name__ == "__main__":
    for name in sys.argv[2:]:
        informal, formal = shares(sys.argv[1], Path(name).read_text().splitlines())
        print(f"{name}: {informal:.1%} informal, {formal:.1%} formal")
