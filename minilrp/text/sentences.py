"""Where the sentences of a token sequence end."""

from collections.abc import Sequence

from minilrp.text.tokenizer import tokenize

_CLOSERS = frozenset("\"')]»")


def is_sentence_end(word: str) -> bool:
    return word in (".", "。") or word[:1] in ("!", "?")


def tokenize_summary(summary: str) -> list[str]:
    """A reference summary's tokens. Each line is a sentence, and gets a full stop if it has no final punctuation."""
    words: list[str] = []
    for line in summary.splitlines():
        sentence = tokenize(line)
        words += sentence
        if sentence and not _is_finished(sentence):
            words.append(".")
    return words


def _is_finished(sentence: Sequence[str]) -> bool:
    last = next((word for word in reversed(sentence) if word not in _CLOSERS), ".")
    return is_sentence_end(last) or last == "..."
