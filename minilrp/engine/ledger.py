"""The ledger: where each map's relevance went."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True, eq=False)
class Ledger:
    """All arrays are float64 and have one shape, whose first axis is the maps.

    Each entry comes from its own formula, never by subtraction, so that they add up to `start` is a real test.
    Routes stand apart from that sum: they say which way the relevance took.
    """

    start: np.ndarray
    entries: dict[str, np.ndarray]
    routes: dict[str, np.ndarray] = field(default_factory=dict)

    def __getitem__(self, entry: str) -> np.ndarray:
        return self.entries[entry]

    @property
    def total(self) -> np.ndarray:
        return sum(self.entries.values(), np.zeros_like(self.start))

    @property
    def imbalance(self) -> float:
        """The largest gap between total and start, relative to the largest figure in the ledger. NaN if any is."""
        scale = np.max([np.abs(self.start), *map(np.abs, self.entries.values())], initial=np.finfo(float).tiny)
        return float(np.max(np.abs(self.total - self.start), initial=0) / scale)

    @staticmethod
    def combined(combine: Callable[[list[np.ndarray]], np.ndarray], ledgers: Sequence["Ledger"]) -> "Ledger":
        """One ledger from several with the same lines, line by line: joined, subtracted, summed over a span."""
        return Ledger(
            combine([ledger.start for ledger in ledgers]),
            {name: combine([ledger.entries[name] for ledger in ledgers]) for name in ledgers[0].entries},
            {name: combine([ledger.routes[name] for ledger in ledgers]) for name in ledgers[0].routes},
        )
