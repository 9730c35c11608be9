"""A user's texts as the model reads them."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from minilrp.errors import InputError, check_range
from minilrp.text.limits import MAX_RECORD_BYTES, MAX_SOURCE_TOKENS, MAX_SUMMARY_TOKENS
from minilrp.text.tokenizer import tokenize
from minilrp.text.vocabulary import Vocabulary

from .batch import Ids


class Reading(NamedTuple):
    article: str
    words: list[str]  # the tokens that are read
    ids: Ids
    extra: list[str]  # the spellings of the ids past the vocabulary
    total: int  # the tokens of the whole article


def as_list(texts: str | Sequence[str], what: str = "article") -> list[str]:
    """A text is a str, and a list of texts is a batch."""
    listed = list(texts) if hasattr(texts, "__iter__") and not isinstance(texts, str | bytes | dict) else [texts]
    for text in listed:
        if not isinstance(text, str):
            raise InputError(f"each {what} must be a str, not {type(text).__name__}")
        if len(text) > MAX_RECORD_BYTES:
            raise InputError(f"one {what} has {len(text):,} characters; the limit is {MAX_RECORD_BYTES:,}")
    return listed  # type: ignore[return-value]


def read_article(article: str, vocabulary: Vocabulary, max_source: int) -> Reading:
    check_range("max_source", max_source, 1, MAX_SOURCE_TOKENS)
    words = tokenize(article)
    if not words:
        raise InputError("the article is empty")
    return Reading(article, words[:max_source], *vocabulary.encode_source(words[:max_source]), len(words))


def report_unread(readings: Sequence[Reading]) -> None:
    """Text is never dropped silently. The command line shows the same figures in its own way."""
    if cut := [reading for reading in readings if reading.total > len(reading.words)]:
        where = f"of {cut[0].total:,} tokens" if len(readings) == 1 else f"tokens of {len(cut):,} longer articles"
        logging.getLogger("minilrp.unread").warning(
            "Read the first %d %s; max_source reads more.", len(cut[0].words), where
        )


def summary_words(summaries: str | Sequence[str], count: int) -> list[list[str]]:
    """The tokens of given summaries, as they stand: one for each of `count` articles."""
    tokens = [tokenize(summary, MAX_SUMMARY_TOKENS + 1) for summary in as_list(summaries, "summary")]
    if len(tokens) != count:
        raise InputError(f"{count} articles need {count} summaries, not {len(tokens)}")
    for words in tokens:
        if not 1 <= len(words) <= MAX_SUMMARY_TOKENS:
            raise InputError(f"a summary must have from 1 to {MAX_SUMMARY_TOKENS:,} tokens")
    return tokens
