"""Find the article, the summary and the id among a table's columns or an object's keys."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from minilrp.errors import InputError
from minilrp.text.readers.example import Record

# The second group of names counts only if the first is absent: beside "text", "source" is the publisher.
_USUAL_NAMES = {
    "article": (
        {"article", "articles", "articletext", "document", "text", "fulltext", "content", "body", "sourcetext"},
        {"source", "src", "story", "input", "inputtext", "dialogue"},
    ),
    "summary": (
        {"highlights", "highlight", "summary", "summaries", "summarytext", "abstract", "abstracttext", "targettext"},
        {"target", "tgt", "reference", "referencesummary", "output"},
    ),
    "id": ({"id"}, {"articleid", "documentid", "docid", "guid"}),
}


class Layout(NamedTuple):
    """The positions of the columns to read."""

    article: int
    summary: int | None
    id: int | None

    def record(self, values: Sequence[object], place: str) -> Record:
        article = _as_text(values[self.article], f"{place}: the article")
        summary = None if self.summary is None else _as_text(values[self.summary], f"{place}: the summary")
        name = None if self.id is None or _is_null(values[self.id]) else str(values[self.id]).strip()
        return Record(place, article, summary, name)


@dataclass(frozen=True)
class Columns:
    """The names that the user gave. Where one is None, the usual names apply."""

    article: str | None = None
    summary: str | None = None
    id: str | None = None

    def roles(self, names: Sequence[str]) -> set[str]:
        """Which of "article", "summary" and "id" the names seem to hold."""
        return {role for role in _USUAL_NAMES if self._candidates(role, names)}

    def layout(self, names: Sequence[str], place: str) -> Layout:
        def find(role: str) -> int | None:
            found, given = self._candidates(role, names), getattr(self, role)
            if len(found) > 1:
                problem = f"more than one column could be the {role} ({_listed(names[index] for index in found)})"
            elif found or (given is None and role != "article"):
                return found[0] if found else None
            else:
                problem = "no column has a usual name for the article" if given is None else f"no column is {given!r}"
            raise InputError(f"{place}: {problem}. The columns are {_listed(names)}; name one with --{role}-column")

        article = find("article")
        assert article is not None
        return Layout(article, find("summary"), find("id"))

    def _candidates(self, role: str, names: Sequence[str]) -> list[int]:
        given = getattr(self, role)
        if given in names:
            return [index for index, name in enumerate(names) if name == given]
        groups = _USUAL_NAMES[role] if given is None else [{_plain(given)}]
        taken = {_plain(name) for name in (self.article, self.summary) if name and role != "id" and given is None}
        plain = [_plain(name) for name in names]
        for group in groups:
            if found := [index for index, name in enumerate(plain) if name in group and name not in taken]:
                return found
        return []


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name).casefold()


def _listed(names: Iterable[str]) -> str:
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown[:30]) + (", ..." if len(shown) > 30 else "") or "none"


def _is_null(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def _as_text(value: object, what: str) -> str:
    """Text, a list of tokens, a list of sentences, or a list of sentences that are lists of tokens."""
    if isinstance(value, str):
        return value
    if _is_null(value):
        return ""
    if isinstance(value, list):
        if all(isinstance(part, str) for part in value):
            return ("\n" if any(" " in part for part in value) else " ").join(value)
        if all(isinstance(part, list) and all(isinstance(word, str) for word in part) for part in value):
            return "\n".join(" ".join(part) for part in value)
    raise InputError(f"{what} is not text but {repr(value)[:40]}")
