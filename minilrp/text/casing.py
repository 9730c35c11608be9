"""Give a summary's lower-case words the capitals that the article suggests."""

import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from minilrp.text.sentences import is_sentence_end
from minilrp.text.tokenizer import Tokens, tokenize

# Words that often open a sentence just before a name, and so look like part of it.
_NOT_NAMES = """
    a an the this that these those his her its their our my some many most both all two three and but or so yet
    if when while as after before since although though because with without in on at by for from to of under
    last next now then meanwhile former even like is was are were will
"""
_ALWAYS_CAPITALS = frozenset({"i", "u.s.", "u.k.", "u.n."})
_BEFORE_CAPITAL = frozenset("\"':") | {"--", ")"}


def restore_case(words: Sequence[str], places: Sequence[int | None], article: str, tokens: Tokens) -> list[str]:
    """Spell each word as the article does. `places` says which of the article's `tokens` each word stands for."""
    if article == article.lower():
        return list(words)
    spellings = [_with_capitals(word, article[start:end]) for word, (start, end) in zip(*tokens, strict=True)]
    # A capital at the start of a sentence, a quotation or a line says nothing about the word.
    opens = [
        starts or tokens.words[place - 1] in _BEFORE_CAPITAL or "\n" in gap_before(place, article, tokens)
        for place, starts in enumerate(_sentence_starts(tokens.words))
    ]
    inside: dict[str, list[str]] = defaultdict(list)
    for word, spelling, is_opening in zip(tokens.words, spellings, opens, strict=True):
        if not is_opening:
            inside[word].append(spelling)

    def follows_article(index: int) -> bool:
        return index > 0 and places[index - 1] == (places[index] or 0) - 1

    def spell(index: int, place: int) -> str:
        word, spelling = words[index], spellings[place]
        if follows_article(index) or not opens[place]:
            return spelling
        if word in inside:
            return inside[word][0]
        has_inner_capital = spelling[1:] != word[1:]
        follower = "".join(spellings[place + 1 : place + 2])
        begins_name = follower[:1].isupper() and follower != "I" and word not in _NOT_NAMES.split()
        return spelling if has_inner_capital or begins_name else word

    cased = []
    for index, (word, place, starts) in enumerate(zip(words, places, _sentence_starts(words), strict=True)):
        spelling = word if place is None else spell(index, place)
        # As in: "Stop!" she said.
        goes_on = follows_article(index) and follows_article(index - 1) and words[index - 2] in ("!", "?")
        if word in _ALWAYS_CAPITALS:
            spelling = word.upper()
        elif starts and spelling == word and not goes_on:
            spelling = word[:1].upper() + word[1:]
        cased.append(spelling if tokenize(spelling) == [word] else word)
    return cased


def gap_before(place: int, article: str, tokens: Tokens) -> str:
    """What the article has between a token and the one before it."""
    return article[tokens.spans[place - 1][1] : tokens.spans[place][0]] if place else " "


def _with_capitals(word: str, written: str) -> str:
    """Only capitals carry over from the article, never its invisible characters or typography."""
    written = "".join(filter(str.isprintable, unicodedata.normalize("NFC", written)))
    if len(written) != len(word):
        return word.capitalize() if written[:1].isupper() else word
    return "".join(theirs if theirs.lower() == ours else ours for ours, theirs in zip(word, written, strict=True))


def _sentence_starts(words: Sequence[str]) -> list[bool]:
    """Whether each word has only punctuation between itself and the end of a sentence."""
    starts, waiting = [], True
    for word in words:
        starts.append(waiting)
        waiting = is_sentence_end(word) or (waiting and word != "," and not any(map(str.isalnum, word)))
    return starts
