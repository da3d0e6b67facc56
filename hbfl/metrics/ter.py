"""TER's edit count (Snover et al., 2006), with Tercom's limits and tie-breaking, as in sacrebleu.

Here a word is one character, so that a shift is a slice and a distance one library call.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein
from sacrebleu.metrics.lib_ter import translation_edit_rate

_SHIFT_WORDS, _SHIFT_DISTANCE, _CANDIDATES, _BAND = 10, 50, 1000, 25


class _Alignment(NamedTuple):
    distance: int
    after: list[int]  # for each prefix of the reference, the text's words up to its last one
    wrong: int  # a bit for each word of the text without a match
    missed: int  # and for each of the reference


def edits(words: Sequence[str], reference_words: Sequence[str]) -> int:
    """Shifts, taken greedily while one lowers the edit distance, plus the distance that is left."""
    codes = {word: chr(n) for n, word in enumerate(dict.fromkeys([*words, *reference_words]))}
    text, reference = ("".join(map(codes.__getitem__, side)) for side in (words, reference_words))
    if not (text and reference):
        return len(text + reference)
    shifts = tried = 0
    while alignment := _align(text, reference):
        ranked = [
            (Levenshtein.distance(shifted, reference), *tie_break, shifted)
            for tie_break, shifted in _shifts(text, reference, alignment, _CANDIDATES - tried)
        ]
        tried += len(ranked)
        if not ranked or tried >= _CANDIDATES or min(ranked)[0] >= alignment.distance:
            return shifts + alignment.distance
        shifts, text = shifts + 1, str(min(ranked)[-1])
    return int(translation_edit_rate(list(words), list(reference_words))[0])


def _align(text: str, reference: str) -> _Alignment | None:
    """Levenshtein's table as bit vectors (Myers, 1999), and Tercom's path through it.

    Tercom searches only a band around the diagonal. A path that leaves the band is not its own.
    """
    places, everything = dict.fromkeys(text, 0), (1 << len(reference)) - 1
    for j, word in enumerate(reference):
        places[word] = places.get(word, 0) | 1 << j
    rises, falls, rows = everything, 0, []
    for word in text:
        matches = places[word] | falls
        level = (((matches & rises) + rises) ^ rises) | matches  # equal to the diagonal neighbour
        above_rises = falls | ~(level | rises)
        rows.append((level, above_rises))
        carried = above_rises << 1 | 1
        rises = ((rises & level) << 1 | ~(level | carried)) & everything
        falls = level & carried & everything
    i, j, slope = len(text), len(reference), len(reference) / len(text)
    after, wrong, missed, distance = [0] * (j + 1), 0, 0, 0
    while i:
        if not -_BAND <= j - int(i * slope) < _BAND:
            return None
        (level, above_rises), bit = rows[i - 1], 1 << j >> 1
        same = j and text[i - 1] == reference[j - 1]
        diagonal = same or bit & ~level
        takes_word = diagonal or not j or bit & above_rises
        if takes_word:
            wrong |= (not same) << i - 1
        if diagonal or not takes_word:
            after[j], missed, j = i, missed | bit * (not same), j - 1
        i, distance = i - bool(takes_word), distance + (not same)
    return _Alignment(distance + j, after, wrong, missed | (1 << j) - 1)


def _shifts(
    text: str, reference: str, alignment: _Alignment, budget: int
) -> Iterator[tuple[tuple[int, int, int], str]]:
    """The text with a misplaced phrase moved to where the reference has it, in each way.

    Among equally good shifts, the longest phrase wins, then the earliest, then the earliest target.
    """
    _, after, wrong, missed = alignment
    for start, word in enumerate(text):
        there, last = max(0, start - _SHIFT_DISTANCE) - 1, start + _SHIFT_DISTANCE + 1
        while budget > 0 and (there := reference.find(word, there + 1, last)) >= 0:
            for end in range(start + 1, min(start + _SHIFT_WORDS, len(text)) + 1):
                if not reference.startswith(phrase := text[start:end], there):
                    break
                span = (1 << len(phrase)) - 1
                misplaced = wrong >> start & span and missed >> there & span
                if not misplaced or start < after[there + 1] <= end:
                    continue
                rest = text[:start] + text[end:]
                for target in dict.fromkeys(after[there : there + len(phrase) + 1]):
                    cut, budget = target - len(phrase) * (target > end), budget - 1
                    yield (-len(phrase), start, target), rest[:cut] + phrase + rest[cut:]
