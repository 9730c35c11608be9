"""Split text into lower-case tokens, after the Penn Treebank conventions that CNN/Daily Mail models use.

Each run of characters between spaces, a chunk, is split with no regard to its neighbours or its case, and
every token is a chunk that stays whole. So tokens joined by spaces, in any order, give the same tokens again,
and a chunk is only ever split once.
"""

import re
import unicodedata
from collections.abc import Iterator
from itertools import chain, islice
from typing import NamedTuple

from minilrp.text.folding import fold

# Abbreviations that are also words (mass, miss, ill, art) are left out: they end sentences more often.
_ABBREVIATIONS = """
    mr mrs ms dr drs prof rev hon jr sr st mt ft sen sens rep reps gov govs pres gen lt sgt capt col maj adm cpl
    cmdr brig spc pfc pvt det supt inc corp co ltd bros dept govt ave blvd rd vs etc approx vol sq ph\\.d
    jan feb aug sep sept oct nov dec calif fla conn ariz minn
"""
_PREFIXES = """
    a e u x agro ante anti arch be bi bio co counter cross cyber de eco ex extra inter intra macro mega micro mid
    mini multi neo non over pan para peri post pre pro pseudo quasi re semi sub super tri ultra un uni vice
"""
_DOMAINS = "com org net gov edu info tv uk au nz ca ly io fm"


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


_LETTER = r"[^\W\d_]"
_CLITIC = r"'(?:s|m|d|ll|ve|re(?!-))\b"
_INITIALS = r"(?:[a-z]\.){2,12}+(?![a-z])"

# The first alternative that fits wins. Every repeat is bounded or consumes what it scans, so time is linear.
_TOKEN = re.compile(
    rf"""
      <unk>
    | (?:https?://|www\.) [\w./?=&%\#~+:@-]{{0,2000}} [\w/]
    | \w[\w.+-]{{0,63}}+ @ [\w-]{{1,63}}+ (?:\.\w+)+
    | [@\#] {_LETTER} \w*
    | n't\b | {_CLITIC} | 'em\b | '\d0s\b
    | {_LETTER}+ (?=n't\b)
    | can(?=not\b) | (?:gon|wan)(?=na\b) | got(?=ta\b)
    | (?:{_any_of(_PREFIXES)}-)? {_INITIALS}
    | (?:\w++\.){{1,4}} {_any_of(_DOMAINS)} \b
    | (?: {_any_of(_ABBREVIATIONS)} | (?<![\w'])[a-hj-z] ) \. (?![a-z]|\.\.)
    | no\. (?![a-z.'")])                                    # No. 1, but not "no."
    | [a-z] (?:\.[a-z]+)+ (?!\w)                            # u.s, e.coli
    | \d++ (?:[,.:]\d+)+ | (?<![\w.])\.\d+
    | \d{{1,4}} (?:/\d{{1,4}}){{1,2}} \b
    | [a-z]{{1,2}} & [a-z]{{1,2}} \b                        # at&t
    | {_any_of(_PREFIXES)} (?:-\w+)+
    | \w+ (?: (?!{_CLITIC}) ' {_LETTER}+ )*                 # o'brien
    | \.{{3,}} | -+ | [!?]+ | \*+ | @+ | ''
    | .
    """,
    re.VERBOSE,
)
_SPELLINGS = {"''": '"', "…": "...", "—": "--", "―": "--"}
_CHUNK = re.compile(r"\S+")


class Tokens(NamedTuple):
    """The words of a text, and the `text[start:end]` that each was made from."""

    words: list[str]
    spans: list[tuple[int, int]]


def tokenize(text: str, limit: int | None = None) -> list[str]:
    """The tokens of `text`, or the first `limit` of them."""
    return list(islice(chain.from_iterable(map(_known_chunks.__getitem__, text.split())), limit))


def tokenize_with_offsets(text: str, limit: int | None = None) -> Tokens:
    """The same tokens as `tokenize` gives, with their places in `text`."""
    words, spans = tokens = Tokens([], [])
    for chunk in _CHUNK.finditer(text):
        written = chunk[0]
        if len(words) == limit:
            break
        if written.isascii() and written.isalnum() and len(known := _known_chunks[written]) == 1:  # most of a text
            words.append(known[0])
            spans.append(chunk.span())
            continue
        for word, start, end in islice(_split_chunk(written), None if limit is None else limit - len(words)):
            words.append(word)
            spans.append((chunk.start() + start, chunk.start() + end))
    return tokens


def _split_chunk(chunk: str) -> Iterator[tuple[str, int, int]]:
    if chunk.isascii() and chunk.isprintable() and "`" not in chunk:
        folded = chunk.lower()
        for start, end in _token_spans(folded, 0):
            yield _SPELLINGS.get(folded[start:end], folded[start:end]), start, end
    else:
        folded, origins = fold(chunk)
        for start, end in _token_spans("".join(map(_shape, folded)), 0):
            yield _SPELLINGS.get(folded[start:end], folded[start:end]), origins[start][0], origins[end - 1][1]


def _token_spans(piece: str, offset: int) -> Iterator[tuple[int, int]]:
    """Split, and split the parts again until each stays whole when it stands alone."""
    for match in _TOKEN.finditer(piece):
        if len(match[0]) in (1, len(piece)):
            yield offset + match.start(), offset + match.end()
        else:
            yield from _token_spans(match[0], offset + match.start())


def _shape(character: str) -> str:
    """A stand-in for the characters that `\\w` classes wrongly for this purpose."""
    if unicodedata.category(character).startswith("M"):
        return "é"  # vowel signs and accents belong to their word
    if "\u3040" <= character <= "\u9fff":
        return "§"  # Chinese and Japanese have no spaces: one token a character
    return character


class _KnownChunks(dict[str, tuple[str, ...]]):
    """A bounded memo. A hit runs no Python code, and stores less than `functools.lru_cache` would."""

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        words = tuple(word for word, _, _ in _split_chunk(chunk))
        if len(self) >= 1_000_000:
            self.clear()
        if len(chunk) <= 40:
            self[chunk] = words
        return words


_known_chunks = _KnownChunks()
