"""What every reader gives."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Example:
    """An article and, where the file has one, its reference summary, one sentence a line."""

    id: str
    article: str
    summary: str | None
