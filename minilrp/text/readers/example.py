"""What the readers give."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple


@dataclass(frozen=True)
class Example:
    """An article and, where the file has one, its reference summary, one sentence a line.

    `columns` names all the columns of the table that it came from, for messages.
    """

    id: str
    article: str
    summary: str | None
    columns: tuple[str, ...] = field(default=(), compare=False, repr=False, kw_only=True)


class Row(NamedTuple):
    """A row of a table, or a JSON object, before its columns are chosen."""

    place: str
    names: tuple[str, ...]
    values: Sequence[object]


class Record(NamedTuple):
    """An example as its file has it. `place` names the file and the line, for messages."""

    place: str
    article: str
    summary: str | None = None
    id: str | None = None
    number: int | None = None  # stands in for a missing id, where it is not the count of records
    columns: tuple[str, ...] = ()
