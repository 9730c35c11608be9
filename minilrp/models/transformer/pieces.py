"""Between texts, a model's pieces and the words that the pieces make up."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from minilrp.errors import InputError
from minilrp.text.limits import MAX_SUMMARY_TOKENS
from minilrp.text.tokenizer import tokenize, tokenize_with_offsets

from ..tokens import NO_WORD, Ids, Span, Tokens, check_known

_SPACES = ("▁", "Ġ")  # as the two common kinds of tokenizer spell one
_SURROGATE = re.compile("[\ud800-\udfff]")
_SPARE_WORDS = 16  # are encoded past the limit, since what follows a word can change its pieces


class Frame(NamedTuple):
    """What the model reads around an article."""

    before: str = ""
    after: str = ""
    adds_special_tokens: bool = True  # False where a chat template has spelled them out


@dataclass(frozen=True, eq=False)
class Pieces:
    tokenizer: Tokenizer
    frame: Frame
    vocabulary: int  # the model's. A tokenizer can have more, such as BART's <mask>.

    @cached_property
    def unknown(self) -> int | None:
        return self.tokenizer.token_to_id("<unk>")

    @cached_property
    def special(self) -> set[int]:
        added = self.tokenizer.get_added_tokens_decoder()
        return {number for number, token in added.items() if token.special} - {self.unknown}

    @cached_property
    def spaces(self) -> list[int]:
        return [number for number in map(self.tokenizer.token_to_id, _SPACES) if number is not None]

    def _is_text(self, token: int) -> bool:
        return token < self.vocabulary and token not in self.special

    def source(self, article: str, most: int) -> Tokens:
        """The first whole words that fit in `most` pieces, the frame's included."""
        words, spans = tokenize_with_offsets(article, limit := most + _SPARE_WORDS)
        if not words:
            return Tokens.one_a_word(article, [], [], np.zeros(0, np.int32))
        ids, places, resumes = self._encoded(article, spans[0][0], spans[-1][1], self.frame)
        while len(words) == limit and len(ids) <= most + _SPARE_WORDS // 2:  # many words shared their pieces
            words, spans = tokenize_with_offsets(article, limit := 2 * limit)
            ids, places, resumes = self._encoded(article, spans[0][0], spans[-1][1], self.frame)
        total = len(words) if len(words) < limit else len(tokenize(article))
        merged, spans, owners = self._by_words(words, spans, ids, places)
        owned, after = np.flatnonzero(owners != NO_WORD), len(ids) - resumes
        if not len(owned):
            raise InputError("the model's tokenizer leaves nothing of the article")
        word_ends = owned[np.diff(owners[owned], append=len(merged)) > 0] + 1
        count = int(np.searchsorted(word_ends, most - after, "right"))
        if not count:
            raise InputError(f"max_source must be at least {word_ends[0] + after:,} for the prompt and the first word")
        read = np.r_[: word_ends[count - 1], resumes : len(ids)]
        total -= len(words) - len(merged)
        source = Tokens(article, merged[:count], spans[:count], ids[read], owners[read], total)
        check_known(source.words, source.by_word((source.ids == self.unknown).astype(int)) == 0)
        return source

    def target(self, text: str) -> Tokens:
        """One space before the first word counts, since it changes that word's pieces."""
        words, spans = tokenize_with_offsets(text, 64 * MAX_SUMMARY_TOKENS)  # enough to be refused as too long
        if not words:
            return Tokens.one_a_word(text, [], [], np.zeros(0, np.int32))
        start = spans[0][0] - (text[: spans[0][0]] == " ")
        ids, places, _ = self._encoded(text, start, spans[-1][1], Frame(adds_special_tokens=False))
        words, spans, owners = self._by_words(words, spans, ids, places)
        return Tokens(text, words, spans, ids, owners, len(words))

    def written(self, ids: Ids) -> Tokens:
        stream, text, places = DecodeStream(skip_special_tokens=False), "", np.zeros((len(ids), 2), int)
        waiting: list[int] = []  # pieces that hold the first bytes of a character
        for n, token in enumerate(ids.tolist()):
            if self._is_text(token) and self.tokenizer.id_to_token(token) is not None:
                waiting.append(n)
                if (more := stream.step(self.tokenizer, token)) is not None:
                    start, text = len(text), (text + more).lstrip()
                    places[waiting], waiting = (start, len(text)), []
        words, spans, owners = self._by_words(*tokenize_with_offsets(text), ids, places)
        return Tokens(text.rstrip(), words, spans, ids, owners, len(words))

    def _encoded(self, text: str, start: int, end: int, frame: Frame) -> tuple[Ids, np.ndarray, int]:
        """The ids of text[start:end] in its frame, their spans in the text, and where the frame resumes."""
        returns = [start + match.start() for match in re.finditer("\r\n", text[start:end])]
        origins = np.delete(np.arange(end + 1), returns)[start:]
        plain = _SURROGATE.sub("\ufffd", text[start:end].replace("\r\n", "\n"))
        encoding = self.tokenizer.encode(
            frame.before + plain + frame.after, add_special_tokens=frame.adds_special_tokens
        )
        ids, places = (
            np.array(encoding.ids, np.int32),
            np.array(encoding.offsets, int).reshape(-1, 2) - len(frame.before),
        )
        inside = (places.max(1) > 0) | (places[:, 0] == 0)
        inside &= (places[:, 0] < len(plain)) & ~np.array(encoding.special_tokens_mask, bool)
        table = np.column_stack([ids, inside, places.clip(0, len(plain))])
        typed = np.flatnonzero(inside & (np.isin(ids, list(self.special)) | (ids >= self.vocabulary))).tolist()
        stretches = np.split(table, [edge for n in typed for edge in (n, n + 1)])
        stretches[1::2] = [self._spelled(plain, *table[n, 2:]) for n in typed]
        table = np.concatenate(stretches)
        own = np.flatnonzero(table[:, 1])
        return table[:, 0].astype(np.int32), origins[table[:, 2:]] * table[:, 1:2], own[-1] + 1 if len(own) else 0

    def _spelled(self, text: str, first: int, last: int) -> np.ndarray:
        """A special token that was typed stays text: it is read a character at a time."""
        each = ((n, self.tokenizer.encode(text[n], add_special_tokens=False)) for n in range(first, last))
        rows = [(token, True, n, n + 1) for n, encoding in each for token in encoding.ids if token not in self.spaces]
        return np.array(rows, int).reshape(-1, 4)

    def _by_words(
        self, words: Sequence[str], spans: Sequence[Span], ids: Ids, places: np.ndarray
    ) -> tuple[list[str], list[Span], np.ndarray]:
        """Words that share a piece become one. A lone space goes with the next word, and a line break with none."""
        starts, ends = np.array(spans, int).reshape(-1, 2).T
        firsts, lasts = np.searchsorted(ends, places[:, 0], "right"), np.searchsorted(starts, places[:, 1]) - 1
        is_space = np.isin(ids, self.spaces)
        owned = (firsts <= lasts) & (places[:, 0] < places[:, 1]) & ~is_space
        opens = np.zeros(len(words), bool)  # a word that has no piece of its own joins the one before it
        opens[firsts[owned]] = True
        for first, last in zip(firsts[owned & (firsts < lasts)], lasts[owned & (firsts < lasts)], strict=True):
            opens[first + 1 : last + 1] = False
        edges, owners = [*np.flatnonzero(opens).tolist(), len(words)], np.full(len(ids), NO_WORD, np.int32)
        owners[owned] = opens.cumsum()[firsts[owned]] - 1
        owners[:-1][is_space[:-1]] = owners[1:][is_space[:-1]]
        groups = list(pairwise(edges))
        return ["".join(words[a:b]) for a, b in groups], [(spans[a][0], spans[b - 1][1]) for a, b in groups], owners
