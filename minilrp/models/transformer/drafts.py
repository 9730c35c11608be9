"""Guesses at how a summary goes on: as the article does, where it has the same last tokens."""

from collections.abc import Sequence

from ..tokens import Ids


class Drafts:
    LONGEST_MATCH = 8

    def __init__(self, source: Ids) -> None:
        self.source, self.places = source.tolist(), dict[int, list[int]]()
        for place, token in enumerate(self.source):
            self.places.setdefault(token, []).append(place)

    def following(self, beams: Sequence[Sequence[int]], room: int, articles: int) -> list[list[int]]:
        length = min(room, max(0, 12 // (len(beams) * articles) - 1))
        found = []
        for tokens in beams:
            matched, place = self._match(tokens)
            found.append(self.source[place + 1 : place + 1 + min(length, 3 * matched)])
        return found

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
