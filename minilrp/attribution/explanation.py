"""What `explain` returns."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from minilrp.engine.ledger import Ledger
from minilrp.errors import InputError

Span = tuple[int, int]


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """One map for each word of a summary. Positive relevance always means "for this word"."""

    method: str
    article: str  # as the user gave it
    source: list[str]  # the tokens that were read
    source_spans: list[Span]  # where they stand in `article`
    total_tokens: int  # of the whole article, read or not
    text: str  # the summary as it is shown
    summary: list[str]
    summary_spans: list[Span]  # where its words stand in `text`
    relevance: np.ndarray  # [summary words, source tokens]
    attention: np.ndarray  # likewise
    ledger: Ledger | None  # arrays [summary words]; a baseline propagates nothing and has none
    copied: np.ndarray | None  # [summary words]: the share of p(word) that was copied; None without a pointer
    against: dict[int, str] = field(default_factory=dict)  # maps that answer "why this word and not that one"
    beside: dict[str, np.ndarray] = field(default_factory=dict)  # other methods' maps, for comparison
    id: str = ""

    @property
    def generated(self) -> np.ndarray | None:
        return None if self.copied is None else 1 - self.copied

    def top(self, word: int, count: int = 5) -> list[tuple[int, str, float]]:
        """The strongest evidence for one summary word: position, token and relevance."""
        order = np.argsort(-self.relevance[word], kind="stable")[:count]
        return [(int(position), self.source[position], float(self.relevance[word, position])) for position in order]

    def span(self, start: int, stop: int) -> Self:
        """The words from `start` up to `stop` explained as one. Relevance is linear, so their maps add up."""
        if not 0 <= start < stop <= len(self.summary):
            raise InputError(f"the span {start}:{stop} does not lie within the summary's {len(self.summary)} words")
        if any(start <= word < stop for word in self.against):
            raise InputError("a word that is set against another cannot be part of a span")

        def merged(rows: np.ndarray, divisor: int = 1) -> np.ndarray:
            return np.concatenate([rows[:start], rows[start:stop].sum(0, keepdims=True) / divisor, rows[stop:]])

        words, spans, length = self.summary, self.summary_spans, stop - start
        return replace(
            self,
            summary=[*words[:start], " ".join(words[start:stop]), *words[stop:]],
            summary_spans=[*spans[:start], (spans[start][0], spans[stop - 1][1]), *spans[stop:]],
            relevance=merged(self.relevance),
            beside={method: merged(maps) for method, maps in self.beside.items()},
            attention=merged(self.attention, length),
            ledger=self.ledger and Ledger.combined(lambda rows: merged(rows[0]), [self.ledger]),
            copied=None if self.copied is None else merged(self.copied, length),
            against={word - (length - 1) * (word >= stop): rival for word, rival in self.against.items()},
        )

    def figures(self) -> dict[str, Any]:
        """As plain values, for JSON."""

        def listed(arrays: dict[str, np.ndarray]) -> dict[str, list]:
            return {name: array.tolist() for name, array in arrays.items()}

        books = self.ledger
        return {
            "id": self.id,
            "method": self.method,
            "text": self.text,
            "summary": self.summary,
            "source": self.source,
            "tokens_read": len(self.source),
            "total_tokens": self.total_tokens,
            "relevance": self.relevance.tolist(),
            "attention": self.attention.tolist(),
            "copied": None if self.copied is None else self.copied.tolist(),
            "against": self.against,
            "beside": listed(self.beside),
            "ledger": books
            and {"start": books.start.tolist(), "entries": listed(books.entries), "routes": listed(books.routes)},
        }

    def _repr_html_(self) -> str:
        from minilrp.report.page import notebook_view  # a notebook asks the object itself, from a floor above

        return notebook_view(self)

    def __repr__(self) -> str:
        read = f"{len(self.source):,} of {self.total_tokens:,} tokens read"
        return f"<Explanation by {self.method}, {len(self.summary)} words, {read}: {self.text!r}>"
