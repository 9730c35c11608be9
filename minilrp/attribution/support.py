"""How well the article backs each summary word. This finds what the article does not back; it is no check of facts.

The score is a log-odds, linear in a few signs: whether the article has the word, whether it has it beside the same
neighbours, how likely the model finds it, and how much of that is owed to the article.
"""

from typing import NamedTuple

import numpy as np

from minilrp.text.tokenizer import tokenize

from .controls import common_runs, same_words
from .method import Case


class Support(NamedTuple):
    log_p: np.ndarray
    support: np.ndarray
    unsupported: np.ndarray
    only_unread: list[int]


def word_support(case: Case, unwritable: np.ndarray) -> Support:
    source, summary = case.source, case.summary
    log_p = np.where(unwritable, -np.inf, summary.by_word(case.trace.log_p()))
    runs = common_runs(same_words(source.words, summary.words)).max(1)
    unread = set(tokenize(source.text[source.spans[-1][1] :]))
    only_unread = [n for n, word in enumerate(summary.words) if not runs[n] and word.lower() in unread]
    support = np.minimum(runs, 3) + np.maximum(log_p, -10) / 4
    return Support(log_p, support, support < -1, only_unread)
