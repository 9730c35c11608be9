"""Groups of arrays that the kernels of both back ends work on."""

from typing import Any, NamedTuple

Array = Any


class AttentionSums(NamedTuple):
    """Gradients that add up over the steps, a row an article."""

    keys: Array  # [b, s, a]
    score_weight: Array  # [b, a]
    coverage_weight: Array  # [b, a]
    covered: Array  # [b, s]


class Beams(NamedTuple):
    """The state of a search, for b articles with k beams each."""

    scores: Array  # [b, k] log p of each live beam, best first; minus infinity where there is none
    parents: Array  # [b, k] the row that each beam continues, counted over all articles
    finished: Array  # [b] how many summaries have ended; at k the article is done and nothing of it changes
    best_score: Array  # [b] the highest rank among them: log p, the end included, over a power of the length
    best_words: Array  # [b, most words]
    best_length: Array  # [b]
