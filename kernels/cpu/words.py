"""Loops over the vocabulary: the softmax, and choosing the next words of a beam search."""

import math

import numpy as np

from ..records import Beams
from .functions import largest, softmax
from .jit import Ids1, Ids2, Ids3, In1, In2, In3, Out1, Out2, helper, kernel, row
from .memory import empty
from .pool import spread_articles

Array = np.ndarray
_STRETCH = 256


def softmax_rows(scores: Array) -> Array:
    """Turns scores [n, words] into probabilities, in place. Returns each row's log sum exp."""
    normaliser = empty((len(scores),), scores.dtype)
    spread_articles(
        lambda _, rows: _softmax_rows(scores[rows], normaliser[rows]), len(scores), len(scores), scores.size
    )
    return normaliser


@kernel
def _softmax_rows(scores: Out2, normaliser: Out1) -> None:
    for n in range(len(scores)):
        normaliser[n] = softmax(row(scores[n]), scores.dtype.type(1))


def best_words(
    logits: Array,
    vocabulary: int,
    generate: Array,
    attention: Array,
    source: Array,
    banned: Array,
    history: Array,
    no_repeat: int,
    count: int,
) -> tuple[Array, Array]:
    """The `count` likeliest next words of each row, best first and lowest id first in a tie, and their log p.

        p = generate * softmax(logits[:vocabulary]) + (1 - generate) * attention at the ids in source

    logits [n, vocabulary + extra words] is used up. Rows come in equal groups, one for each row of source [b, s].
    The ids in `banned` are passed over, and so is a word that would repeat a run of `no_repeat` words in
    history [n, steps so far]. Where the words run out, log p is minus infinity.
    """
    words, log_p = np.empty((len(logits), count), np.int32), np.empty((len(logits), count), logits.dtype)

    def choose(articles: slice, rows: slice) -> None:
        given = logits[rows], vocabulary, generate[rows], attention[rows], source[articles], banned, history[rows]
        _best_words(*given, no_repeat, words[rows], log_p[rows])

    spread_articles(choose, len(source), len(logits), logits.size)
    return words, log_p


@kernel
def _best_words(
    logits: Out2,
    vocabulary: int,
    generate: In1,
    attention: In2,
    source: Ids2,
    banned: Ids1,
    history: Ids2,
    no_repeat: int,
    words: Ids2,
    log_p: Out2,
) -> None:
    for n in range(len(logits)):
        p, ids, past = row(logits[n]), source[n // (len(logits) // len(source))], history[n]
        softmax(p[:vocabulary], generate[n])
        p[vocabulary:] = -1  # the extra words of other articles
        for s in range(attention.shape[1]):
            p[ids[s]] = max(p[ids[s]], 0) + (1 - generate[n]) * attention[n, s]
        for word in banned:
            p[word] = -1
        for t in range(no_repeat - 1 if no_repeat else len(past), len(past)):
            same = 1
            while same < no_repeat and past[t - same] == past[-same]:
                same += 1
            if same == no_repeat:
                p[past[t]] = -1
        _keep_largest(p, words[n], log_p[n])
        for k in range(words.shape[1]):
            log_p[n, k] = math.log(max(log_p[n, k], 1e-30)) if log_p[n, k] >= 0 else -np.inf


@helper
def _keep_largest(values: Array, indices: Array, top: Array) -> None:
    top[:], indices[:] = -1, 0
    for first in range(0, len(values), _STRETCH):
        stretch = values[first : first + _STRETCH]
        if largest(stretch) > top[-1]:
            for i in range(len(stretch)):
                k = len(top)
                while k > 0 and stretch[i] > top[k - 1]:
                    k -= 1
                    if k + 1 < len(top):
                        top[k + 1], indices[k + 1] = top[k], indices[k]
                    top[k], indices[k] = stretch[i], first + i


def advance_beams(
    words: Array, log_p: Array, beams: Beams, history: Array, history_next: Array, step: int, end: int, divisor: float
) -> None:
    """Extends the beams by their candidates words, log_p [b, k, count], taken best first until k are live.

    A candidate `end` finishes a summary. At the last step that history [b, k, most words] has room for, every
    candidate does. Finished summaries are ranked by log p / divisor. history_next gets the new beams' words.
    """
    taken = np.empty(words.shape[1], np.int32)
    totals = log_p + beams.scores[:, :, None]
    _advance_beams(totals, words, *beams, history, history_next, step, end, divisor, taken)


@kernel
def _advance_beams(
    totals: In3,
    words: Ids3,
    scores: Out2,
    parents: Ids2,
    finished: Ids1,
    best_score: Out1,
    best_words: Ids2,
    best_length: Ids1,
    history: Ids3,
    history_next: Ids3,
    step: int,
    end: int,
    divisor: float,
    taken: Ids1,
) -> None:
    width, count = totals.shape[1], totals.shape[2]
    for b in range(len(totals)):
        taken[:], live = 0, 0
        scores[b, :] = -np.inf
        while live < width and finished[b] < width:
            parent, total = -1, -np.inf
            for k in range(width):
                if taken[k] < count and totals[b, k, taken[k]] > total:
                    parent, total = k, totals[b, k, taken[k]]
            if parent < 0:
                break
            word = words[b, parent, taken[parent]]
            taken[parent] += 1
            if word == end or step + 1 == history.shape[2]:
                finished[b] += 1
                if total / divisor > best_score[b]:
                    best_score[b], best_length[b] = total / divisor, step + (word != end)
                    _extend(history[b, parent], step, word, best_words[b])
            else:
                scores[b, live], parents[b, live] = total, b * width + parent
                _extend(history[b, parent], step, word, history_next[b, live])
                live += 1


@helper
def _extend(past: Array, step: int, word: int, out: Array) -> None:
    for t in range(step):
        out[t] = past[t]
    out[step] = word


def all_finished(beams: Beams) -> bool:
    """Whether the search may stop early. A device may answer late, rather than make the host wait."""
    return bool(beams.finished.min() >= beams.scores.shape[1])
