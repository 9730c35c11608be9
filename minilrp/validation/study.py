"""The paper's questions, asked of any model. Each article gives a few numbers, which the tables average."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from minilrp.attribution.explain import Comparison
from minilrp.attribution.method import Case
from minilrp.attribution.methods import find_method
from minilrp.models.lstm.batch import Ids, padded
from minilrp.models.lstm.config import Decoding
from minilrp.models.lstm.model import Summarizer
from minilrp.models.lstm.network import Network
from minilrp.text.vocabulary import UNKNOWN

from .deletion import AVERAGES, TESTED_SHARE, Deleter, importance, ranked
from .result import LEVEL
from .statistics import Table, mean, share
from .validate import TESTED_WORDS, DeletionTest, p_values

STUDIED = ("paper", "epsilon", "lrp")
Findings = dict[tuple[str, str, str], float]  # by table, method and column

_ALIKE, _PASSING, _PADDING = "How alike are the maps?", "How many texts pass at 7%?", "What does padding with <unk> do?"
_AVERAGES = "Which average is best?"
_NOTES = {
    _ALIKE: "Mean absolute correlation of a word's map with the other words' maps, with its attention, with its map "
    "when the attention path is cut, and with its map when all weights are drawn afresh.",
    _PASSING: "With the absolute average.",
    _AVERAGES: "The fall in log p a word when the 7% of tokens that each average ranks highest are deleted.",
    _PADDING: "Each article is cut to half of max_source, then read alone or filled up with unmasked <unk>. "
    "Mean absolute correlation between the words' maps over all that was read, and the padding's part of |relevance|.",
}
_SHARES = ("truthful", "most > least")


class Study:
    """Calling it with articles gives each one's findings."""

    def __init__(
        self, model: Summarizer, methods: Sequence[str] = STUDIED, max_source: int | None = None, **decoding: Any
    ) -> None:
        self.model, self.max_source = model, model.config.max_source if max_source is None else max_source
        self.decoding: Decoding = model.config.decoding.overridden(**decoding)
        # Padding is put in by hand below, so that it can be left out too.
        self.unpadded = replace(model, config=replace(model.config, pad_with_unknown=False))
        fresh = Network.random(model.config, len(model.words), dtype=model.dtype).converted(model.ops.xp.asarray)
        self.methods, self.unpadded_methods = Comparison(model, list(methods)), Comparison(self.unpadded, list(methods))
        self.cut = Comparison(model, [find_method(method, cut_attention=True) for method in methods])
        self.randomised = Comparison(replace(model, network=fresh), list(methods))

    def __call__(self, articles: Sequence[str]) -> list[Findings]:
        sources = [reading.ids for reading in self.model.read(articles, self.max_source)]
        halves = [source[: max(1, self.max_source // 2)] for source in sources]
        filled = list(padded(halves, UNKNOWN, self.max_source))
        whole, alone, with_padding = (
            [
                (source, summary[:TESTED_WORDS])
                for source, summary in zip(group, model.write(group, self.decoding), strict=True)
            ]
            for model, group in ((self.model, sources), (self.unpadded, halves), (self.unpadded, filled))
        )

        def findings(n: int) -> Findings:
            return self._whole(*whole[n]) | self._padding(alone[n], with_padding[n])

        return self.model.ops.spread(findings, range(len(sources)))

    def _whole(self, source: Ids, summary: Ids) -> Findings:
        deleter, attention = Deleter(self.model, source, summary), Case(self.model, source, summary).attention
        chance = DeletionTest(deleter, list(range(len(summary))), np.array([TESTED_SHARE])).random_falls.mean(1)
        found: Findings = {}
        each = (comparison.maps(source, summary) for comparison in (self.methods, self.cut, self.randomised))
        for (method, maps), (_, cut), (_, randomised) in zip(*(maps.items() for maps in each), strict=True):
            found[_ALIKE, method, "each other"] = likeness(maps)
            for column, other in (("attention", attention), ("attention cut", cut), ("random weights", randomised)):
                found[_ALIKE, method, column] = float(np.abs((_standard(maps) * _standard(other)).sum(1)).mean())
            orders = [ranked(importance(maps, average)) for average in AVERAGES]
            *falls, least = deleter.falls([deleter.first(order) for order in (*orders, orders[0][::-1])]).mean(1)
            found[_PASSING, method, "truthful"] = bool(p_values(falls[0], chance) <= LEVEL)
            found[_PASSING, method, "most > least"] = bool(falls[0] > least)
            found |= {(_AVERAGES, method, name): fall for name, fall in zip(AVERAGES, falls, strict=True)}
            found[_AVERAGES, method, "random tokens"] = chance.mean()
        return found

    def _padding(self, alone: tuple[Ids, Ids], filled: tuple[Ids, Ids]) -> Findings:
        found: Findings = {}
        with_padding = self.unpadded_methods.maps(*filled)
        for method, maps in self.unpadded_methods.maps(*alone).items():
            size = np.abs(with_padding[method])
            found[_PADDING, method, "alike, alone"] = likeness(maps)
            found[_PADDING, method, "alike, padded"] = likeness(with_padding[method])
            found[_PADDING, method, "on padding"] = (size[:, len(alone[0]) :].sum(1) / (size.sum(1) + 1e-30)).mean()
        return found


def _standard(maps: np.ndarray) -> np.ndarray:
    """Rows whose dot products are correlations. A constant map correlates with nothing."""
    centred = maps - maps.mean(1, keepdims=True, dtype=np.float64)
    return centred / np.maximum(np.linalg.norm(centred, axis=1, keepdims=True), 1e-300)


def likeness(maps: np.ndarray) -> float:
    """The mean absolute correlation between different words' maps; NaN for a single word."""
    rows = _standard(maps)
    pairs = np.einsum("is,js->ij", rows, rows)[np.triu_indices(len(rows), 1)]
    return float(np.abs(pairs).mean()) if len(pairs) else np.nan


def study_tables(findings: Iterable[Findings]) -> list[Table]:
    articles = list(findings)
    rows: dict[str, dict[str, dict[str, Any]]] = {title: {} for title in _NOTES}
    for title, method, column in articles[0]:
        values: list[Any] = [each[title, method, column] for each in articles]
        estimate = share(values) if column in _SHARES else mean([value for value in values if not np.isnan(value)])
        rows[title].setdefault(method, {})[column] = estimate
    return [
        Table(title, rows[title], _SHARES, f"{note} {len(articles):,} texts, 95% intervals.")
        for title, note in _NOTES.items()
    ]
