"""sacrebleu's BLEU and chrF statistics, counted for a whole batch at once."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import chain, count

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

Counts = NDArray[np.int64]
Splitter = Callable[[str], list[str]]


def bleu_statistics(scorer: BLEU, texts: Sequence[str], references: Sequence[str]) -> Counts:
    """[N, 10]: the two lengths, then the matched and the total n-grams of each order."""
    ids: dict[str, int] = defaultdict(count().__next__)
    split, lines = splitter(scorer), [*texts, *references]
    tokens = {line: list(map(ids.__getitem__, split(line))) for line in set(lines)}
    sequences = [tokens[line] for line in lines]
    lengths = np.fromiter(map(len, sequences), np.int64).reshape(2, -1)
    symbols = np.fromiter(chain.from_iterable(sequences), np.int64)
    orders = scorer.max_ngram_order
    return np.hstack([lengths.T, matches(symbols, lengths, orders), _totals(lengths[0], orders)])


def chrf_statistics(scorer: CHRF, texts: Sequence[str], references: Sequence[str]) -> Counts:
    """[N, 18]: for each order, the text's, the reference's and the matched character n-grams."""
    lines = ["".join(line.split()) for line in (*texts, *references)]
    lengths = np.fromiter(map(len, lines), np.int64).reshape(2, -1)
    symbols = np.frombuffer("".join(lines).encode("utf-32-le", "surrogatepass"), np.int32)
    own, wanted = (_totals(side, scorer.char_order) for side in lengths)
    matched = matches(symbols.astype(np.int64), lengths, scorer.char_order)
    return np.stack([own * (wanted > 0), wanted, matched], axis=2).reshape(len(texts), -1)


def sentence_bleu(statistics: Counts) -> NDArray[np.float64]:
    """From 0 to 100, over the orders that a text has. Its nth unmatched order counts 2^-n."""
    (length, wanted), (matched, totals) = statistics[:, :2].T, np.hsplit(statistics[:, 2:], 2)
    smoothed = np.where(matched > 0, matched, 0.5 ** (matched == 0).cumsum(1))
    logs = np.log(smoothed / totals.clip(1)).sum(1, where=totals > 0) / (totals > 0).sum(1).clip(1)
    brevity = np.minimum(0, 1 - wanted / length.clip(1))
    return np.asarray(np.where(matched.any(1), 100 * np.exp(brevity + logs), 0.0))


def chrf(totals: Sequence[float]) -> float:
    """The F-score, with beta = 2, of precision and recall averaged over the orders that occur."""
    orders = zip(totals[0::3], totals[1::3], totals[2::3], strict=True)
    counts = [(own, wanted, both) for own, wanted, both in orders if own and wanted]
    precision = sum(both / own for own, _, both in counts) / (len(counts) or 1)
    recall = sum(both / wanted for _, wanted, both in counts) / (len(counts) or 1)
    return 100 * (5 * precision * recall / (4 * precision + recall)) if recall else 0.0


def matches(symbols: Counts, lengths: Counts, orders: int) -> Counts:
    """Clipped n-gram matches [N, orders]. `symbols` joins N texts and then their N references.

    An n-gram is numbered by its first n - 1 symbols and its last. Only one that both sides have
    can begin a longer match, so each order has less to sort.
    """
    pairs, flat = lengths.shape[1], lengths.ravel()
    pair, end = np.repeat(np.arange(2 * pairs) % pairs, flat), np.repeat(flat.cumsum(), flat)
    start, gram, alphabet = np.arange(len(symbols)), pair, symbols.max(initial=0) + 1
    matched = np.zeros((pairs, orders), np.int64)
    for n in range(orders):
        keys = gram * alphabet + symbols[start + n]
        order = keys.argsort()
        start, first = start[order], np.diff(keys[order], prepend=-1) > 0
        gram = first.cumsum() - 1
        sides = np.bincount(2 * gram + (start < lengths[0].sum()), minlength=2 * first.sum())
        shared = np.minimum(sides[0::2], sides[1::2])
        matched[:, n] = np.bincount(pair[start[first]], shared, pairs)
        going = (shared[gram] > 0) & (start + n + 1 < end[start])
        start, gram = start[going], gram[going]
    return matched


def _totals(lengths: Counts, orders: int) -> Counts:
    totals: Counts = np.maximum(lengths[:, None] - np.arange(orders), 0)
    return totals


def splitter(scorer: BLEU) -> Splitter:
    tokenize = scorer.tokenizer
    if tokenize.signature() != "13a":
        return lambda line: tokenize(line.rstrip()).split()

    def split_word(word: str) -> str:
        plain = word[-1:] in ".,?!" and word[:-1].isalnum()
        return f"{word[:-1]} {word[-1]}" if plain else tokenize(word)

    def split(line: str) -> list[str]:
        """No rule of 13a looks past a space, or changes a word of letters and digits."""
        words = line.rstrip().split(" ")
        return " ".join([word if word.isalnum() else split_word(word) for word in words]).split()

    return split
