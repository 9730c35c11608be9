"""Write a summary's tokens as text that reads normally and tokenizes to the same tokens."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from minilrp.text.casing import gap_before, restore_case
from minilrp.text.limits import MAX_SOURCE_TOKENS
from minilrp.text.sentences import is_sentence_end
from minilrp.text.tokenizer import Tokens, tokenize, tokenize_with_offsets

_QUOTES = frozenset("\"'")
_JOINERS = frozenset("-/")
_CLOSERS = frozenset(".,;:)]}")
_LEANS_LEFT = _CLOSERS | {"%", "...", "n't", "'s", "'m", "'d", "'ll", "'ve", "'re"}
_LEANS_RIGHT = frozenset("([{$£€¥#")
_CONTRACTIONS = {("gon", "na"), ("wan", "na"), ("got", "ta")}
_CONTEXT = 4  # neighbours compared on each side
_MAX_OCCURRENCES = 100  # compared for each word, which bounds the work on a long or repetitive article


class Written(NamedTuple):
    """A text, and the `text[start:end]` of each word that it was written from."""

    text: str
    spans: list[tuple[int, int]]


def detokenize(words: Sequence[str], article: str) -> Written:
    """Write `words` with the article's capitals and with normal spacing."""
    tokens = tokenize_with_offsets(article, MAX_SOURCE_TOKENS)
    places = _align(words, tokens.words)
    spellings = restore_case(words, places, article, tokens)
    leans = _leaning_left(words, places, article, tokens)

    text, spans = "", []
    chunk_start = first = 0  # where the text since the last space begins, and its first word
    for index, spelling in enumerate(spellings):
        # Closing a gap can change the tokens: "3", ".", "5" is not "3.5".
        if index and not (leans[index] and tokenize(text[chunk_start:] + spelling) == list(words[first : index + 1])):
            text += " "
            chunk_start, first = len(text), index
        spans.append((len(text), len(text) + len(spelling)))
        text += spelling
    return Written(text, spans)


def _align(words: Sequence[str], source: Sequence[str]) -> list[int | None]:
    """For each word, its occurrence in `source` with the most matching neighbours, if it has one."""
    occurrences = defaultdict(list)
    for place, word in enumerate(source):
        occurrences[word].append(place)

    def matching_neighbours(index: int, place: int) -> int:
        count = 0
        for direction in (-1, 1):
            for step in range(direction, direction * (_CONTEXT + 1), direction):
                ours, theirs = index + step, place + step
                if not (0 <= ours < len(words) and 0 <= theirs < len(source) and words[ours] == source[theirs]):
                    break
                count += 1
        return count

    return [
        max(occurrences[word][:_MAX_OCCURRENCES], key=lambda place: matching_neighbours(index, place), default=None)
        for index, word in enumerate(words)
    ]


def _leaning_left(words: Sequence[str], places: Sequence[int | None], article: str, tokens: Tokens) -> list[bool]:
    """Whether each word should touch the one before it."""
    touches = [not gap_before(place, article, tokens) for place in range(len(tokens.words))]
    # An article that is already tokenized has spaces everywhere, and they say nothing.
    is_spaced_normally = sum(touches) * 2 > sum(word in _LEANS_LEFT for word in tokens.words)

    def touches_in_article(index: int) -> bool | None:
        """None unless the article has this word and the one before it side by side."""
        if is_spaced_normally and 0 < index < len(words):
            here, before = places[index], places[index - 1]
            if here and tokens.words[here - 1] == words[index - 1]:
                return touches[here]
            if before is not None and tokens.words[before + 1 : before + 2] == [words[index]]:
                return touches[before + 1]
        return None

    leans, open_quotes = [], set[str]()
    previous, previous_leans_right = "", False
    for index, word in enumerate(words):
        left, right = touches_in_article(index), touches_in_article(index + 1)
        if word in _QUOTES:
            if "".join(words[index + 1 : index + 2]) in _CLOSERS:
                opens = False
            elif left is not None or right is not None:
                opens = not left if right is None else right and not left
            else:
                is_possessive = word == "'" and previous.endswith("s") and "'" not in words[index + 1 :]
                opens = word not in open_quotes and not is_possessive and index + 1 < len(words)
            (open_quotes.add if opens else open_quotes.discard)(word)
            leans_left, leans_right = not opens, opens
        elif word == "...":
            leans_left, leans_right = left is not False, False
        elif word in _JOINERS:
            leans_left = leans_right = left is not False and right is not False
        else:
            is_joined_in_article = bool(left) and previous not in _LEANS_LEFT | {"--"} and word != "--"
            leans_left = is_joined_in_article or word in _LEANS_LEFT or is_sentence_end(word)
            leans_right = word in _LEANS_RIGHT
        leans.append(leans_left or previous_leans_right or (previous, word) in _CONTRACTIONS)
        previous, previous_leans_right = word, leans_right
    return leans
