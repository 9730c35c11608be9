"""Guesses at how a summary goes on: as the article does, where it has the same last tokens."""

from collections.abc import Sequence

from ..tokens import Ids

# A draft's length, by how many last tokens match. With several beams, a pass is spared only if all were foreseen.
_ALONE, _AMONG_BEAMS = (0, 3, 5, 5, 5, 5, 5, 5, 11), (0, 0, 1, 1, 1, 1, 2, 2, 2)
_CHEAP_ROWS = 12  # up to here, a pass costs little more than reading the weights


class Drafts:
    LONGEST_MATCH = len(_ALONE) - 1

    def __init__(self, source: Ids) -> None:
        self.source, self.places = source.tolist(), dict[int, list[int]]()
        for place, token in enumerate(self.source):
            self.places.setdefault(token, []).append(place)

    def following(self, beams: Sequence[Sequence[int]], room: int, articles: int) -> list[list[int]]:
        """For each beam's last tokens, at most `room` more. `articles` share the pass."""
        matches = [self._match(tokens[-self.LONGEST_MATCH :]) for tokens in beams]
        wanted = (_ALONE if len(beams) == 1 else _AMONG_BEAMS)[min(matches)[0]]
        length = max(min(wanted, room, _CHEAP_ROWS // (len(beams) * articles) - 1), 0)
        return [self.source[place + 1 : place + 1 + length] for _, place in matches]

    def _match(self, tokens: Sequence[int]) -> tuple[int, int]:
        """How many of the last tokens the article has in a row at best, and the first place where such a run ends."""
        best = 0, 0
        for place in self.places.get(tokens[-1], ()):
            length = 1
            while length < min(len(tokens), place + 1) and self.source[place - length] == tokens[-1 - length]:
                length += 1
            if length > best[0]:
                best = length, place
        return best
