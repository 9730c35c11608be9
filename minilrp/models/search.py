"""The one search: batched beam search over any family's writer. Greedy decoding is a beam of one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minilrp.engine.backend import Array, backend_of
from minilrp.errors import NonFiniteError
from minilrp.kernels.records import Beams

from .decoding import Decoding
from .tokens import Ids


class Controls(NamedTuple):
    """The tokens that steer a summary."""

    opening: tuple[int, ...]  # read before the first choice: the start token and then any forced ones
    end: int
    banned: tuple[int, ...] = ()  # never written
    ends_among_best: bool = False  # an end counts only among a step's `beam` best candidates, as in `transformers`


class Pointer(NamedTuple):
    """p = generate * softmax(logits[:vocabulary]) + (1 - generate) * attention at the ids in source"""

    vocabulary: int
    generate: Array  # [rows]
    attention: Array  # [rows, source tokens]
    source: Array  # [articles, source tokens]


class Prediction(NamedTuple):
    logits: Array  # [rows, tokens that can be written], with contiguous rows. The search overwrites them.
    pointer: Pointer | None = None


#: Reads tokens [rows, n], given the row [rows] that each row continues, and predicts what follows the last.
#: Rows come in equal groups, one for each article. Only the first call may have n other than 1.
#: The third argument is each row's log p so far; where that is minus infinity, any finite prediction will do.
Writer = Callable[[Array, Array, Array], Prediction]


def search(
    writer: Writer, articles: int, controls: Controls, decoding: Decoding, like: Array, earlier: Ids
) -> list[Ids]:
    """What each article's summary goes on with after the tokens `earlier`, without the end token.

    `like` is an array on the model's device, in its precision.
    """
    ops, width, most = backend_of(like), decoding.beam, decoding.max_words - len(earlier)
    xp, rows, beams = ops.xp, articles * width, _new_beams(articles, width, most, like)
    history, history_next = (xp.zeros((articles, width, most), np.int32) for _ in range(2))
    tokens = xp.asarray(np.tile(np.array([*controls.opening, *earlier], np.int32), (rows, 1)))
    before, banned = (
        tokens[:, len(controls.opening) :],
        xp.asarray(np.array([*controls.banned, controls.end], np.int32)),
    )
    no_pointer = xp.ones(rows, like.dtype), xp.empty((rows, 0), like.dtype), xp.empty((articles, 0), np.int32)
    for step in range(most):
        logits, pointer = writer(tokens, beams.parents.ravel(), beams.scores.ravel())
        written = history.reshape(rows, most)[:, :step]
        written = xp.concatenate([before, written], 1) if len(earlier) else written
        may_end = written.shape[1] >= decoding.min_words
        mixture = pointer or (logits.shape[1], *no_pointer)
        # One candidate more than the width, since one of them may be the end.
        found = ops.best_words(
            logits, *mixture, banned[: len(banned) - may_end], written, decoding.no_repeat, width + 1
        )
        words, log_p = (array.reshape(articles, width, -1) for array in found)
        if controls.ends_among_best and may_end and width > 1:
            words, log_p = _without_poor_ends(words, log_p, beams.scores, controls.end)
        length = len(controls.opening[1:]) + written.shape[1] + 1
        ops.advance_beams(
            words, log_p, beams, history, history_next, step, controls.end, length**decoding.length_penalty
        )
        history, history_next = history_next, history
        tokens = history[:, :, step].reshape(rows, 1)
        if ops.all_finished(beams):
            break
    if not ops.to_host(beams.finished).all():
        raise NonFiniteError("no summary could be finished: the output layer is not finite, or its words ran out")
    best = zip(ops.to_host(beams.best_words), ops.to_host(beams.best_length), strict=True)
    return [ids[:length] for ids, length in best]


def _without_poor_ends(words: Array, log_p: Array, scores: Array, end: int) -> tuple[Array, Array]:
    """Candidates are [articles, beams, count], best first. Those that are struck out go last."""
    xp, totals = backend_of(log_p).xp, log_p + scores[:, :, None]
    least = xp.sort(totals.reshape(len(totals), -1), axis=1)[:, -scores.shape[1], None, None]
    poor = (words == end) & (totals < least)
    order = xp.argsort(poor * words.shape[2] + xp.arange(words.shape[2]), axis=2)
    return xp.take_along_axis(words, order, 2), xp.take_along_axis(xp.where(poor, -np.inf, log_p), order, 2)


def _new_beams(articles: int, width: int, most: int, like: Any) -> Beams:
    xp = backend_of(like).xp
    scores = xp.full((articles, width), -np.inf, like.dtype)
    scores[:, 0] = 0
    return Beams(
        scores,
        parents=xp.arange(articles * width, dtype=np.int32).reshape(articles, width),
        finished=xp.zeros(articles, np.int32),
        best_score=xp.full(articles, -np.inf, like.dtype),
        best_words=xp.zeros((articles, most), np.int32),
        best_length=xp.zeros(articles, np.int32),
    )
