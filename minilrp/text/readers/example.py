"""What the readers give."""

from dataclasses import dataclass
from typing import NamedTuple


@dataclass(frozen=True)
class Example:
    """An article and, where the file has one, its reference summary, one sentence a line."""

    id: str
    article: str
    summary: str | None


class Record(NamedTuple):
    """An example as its file has it. `place` names the file and the line, for messages."""

    place: str
    article: str
    summary: str | None = None
    id: str | None = None
    number: int | None = None  # stands in for a missing id, where it is not the count of records
