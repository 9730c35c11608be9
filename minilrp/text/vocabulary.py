"""Words to ids and back, with room for the words that only one article holds."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from minilrp.errors import InputError

PAD, UNKNOWN, START, END = range(4)
SPECIAL = ("<pad>", "<unk>", "<s>", "</s>")

_MISSING = -1


class Vocabulary:
    """A fixed list of words that starts with `SPECIAL`.

    An article's words outside the list are its *extra* words. They take the ids from `len(vocabulary)` on,
    in order of first appearance, so that a pointer can copy them.
    """

    def __init__(self, words: Sequence[str]) -> None:
        self.words = [str(word) for word in words]
        if tuple(self.words[: len(SPECIAL)]) != SPECIAL:
            raise InputError(f"a vocabulary must start with {', '.join(SPECIAL)}")
        self._ids = {word: index for index, word in enumerate(self.words)}
        if len(self._ids) < len(self.words):
            raise InputError(f"the vocabulary holds {Counter(self.words).most_common(1)[0][0]!r} more than once")
        for word in self.words:
            if word.split() != [word]:
                raise InputError(f"the vocabulary's word {word!r} is empty or holds a space")
        # Text never controls the model.
        self._ids.update(dict.fromkeys(SPECIAL, UNKNOWN))

    @classmethod
    def from_counts(cls, counts: Mapping[str, int], size: int) -> "Vocabulary":
        """The most frequent words, ties in alphabetical order: at most `size`, the special ones included."""
        if size <= len(SPECIAL):
            raise InputError(f"a vocabulary needs more than {len(SPECIAL)} words, not {size}")
        ranked = sorted(counts.keys() - set(SPECIAL), key=lambda word: (-counts[word], word))
        return cls([*SPECIAL, *ranked][:size])

    def __len__(self) -> int:
        return len(self.words)

    def encode_source(self, tokens: Sequence[str]) -> tuple[NDArray[np.int32], list[str]]:
        """An article's ids and its extra words."""
        ids = self._look_up(tokens)
        extra: dict[str, int] = {}
        for position in np.flatnonzero(ids == _MISSING).tolist():
            ids[position] = extra.setdefault(tokens[position], len(self) + len(extra))
        return ids, list(extra)

    def encode_summary(self, tokens: Sequence[str], extra: Sequence[str]) -> NDArray[np.int32]:
        """A summary's ids. A word that is in neither the vocabulary nor `extra` is `UNKNOWN`."""
        ids = self._look_up(tokens)
        extra_ids = {word: index for index, word in enumerate(extra, len(self))}
        for position in np.flatnonzero(ids == _MISSING).tolist():
            ids[position] = extra_ids.get(tokens[position], UNKNOWN)
        return ids

    def decode(self, ids: Iterable[int], extra: Sequence[str]) -> list[str]:
        return [self.words[index] if index < len(self) else extra[index - len(self)] for index in map(int, ids)]

    def _look_up(self, tokens: Sequence[str]) -> NDArray[np.int32]:
        return np.fromiter(map(self._ids.get, tokens, repeat(_MISSING)), np.int32, len(tokens))
