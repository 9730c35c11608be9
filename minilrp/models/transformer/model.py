"""A pretrained Transformer behind the model interface."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from minilrp.engine.rules import Epsilon, Rule, Uniform
from minilrp.errors import InputError
from minilrp.layers import AttentionRule
from minilrp.progress import in_chunks

from ..decoding import Decoding
from ..interface import BLANK, NOTHING, Model, fingerprint_of
from ..search import Controls, search
from ..tokens import Ids, Tokens
from ..trace import Trace, Walk
from .network import Network
from .pieces import Pieces
from .scoring import Pair, log_probabilities
from .settings import Settings
from .trace import TransformerTrace
from .writer import Writer

ATTNLRP = Walk(Rule(Epsilon(0), Uniform()))
LRP = Walk(AttentionRule(Epsilon(0), Uniform(), temperature=2), from_lead=True, share=0.1)
_CACHE_BYTES = 1 << 30  # for the keys and values of the articles that are written together


@dataclass(frozen=True, eq=False, repr=False)
class Transformer(Model):
    """Its lengths count pieces: `max_source`, `min_words` and `max_words`."""

    network: Network
    pieces: Pieces
    settings: Settings
    title: str

    deletions = ("remove", "unknown", "zero")
    longest_word = 6

    @property
    def name(self) -> str:
        return self.title

    @property
    def decoding(self) -> Decoding:
        return self.settings.decoding

    @property
    def max_source(self) -> int:
        return self.settings.max_source

    @property
    def methods(self) -> Mapping[str, Walk]:
        return {"lrp": LRP, "attnlrp": ATTNLRP}

    @property
    def unknown(self) -> int | None:
        return self.pieces.unknown

    def source(self, article: str, max_source: int) -> Tokens:
        source = self.pieces.source(article, max_source)
        if len(source.ids) > (limit := self.settings.positions):
            raise InputError(
                f"{self.name} can read {limit:,} tokens at most, not {len(source.ids):,}; lower max_source"
            )
        return source

    def target(self, text: str, source: Tokens) -> Tokens:
        return self.pieces.target(text)

    def written(self, ids: Ids, source: Tokens) -> Tokens:
        return self.pieces.written(ids)

    def log_probabilities(
        self, sources: Sequence[Ids], summaries: Sequence[Ids], skipped: Sequence[int] | None = None
    ) -> list[np.ndarray]:
        triples = zip(sources, summaries, [0] * len(sources) if skipped is None else skipped, strict=True)
        pairs = [
            Pair(source, self._decoded(source, summary[:-1]), summary[first:]) for source, summary, first in triples
        ]
        return log_probabilities(self.network, pairs)

    def _decoded(self, source: Ids, summary: Ids) -> Ids:
        """All that the decoder reads, if the summary so far is this."""
        ids = np.concatenate([NOTHING if self.network.encoder else source, self.settings.opening, summary])
        if len(ids) > (limit := self.settings.positions):
            raise InputError(
                f"{self.name} has {limit:,} positions, too few for this text; lower max_source or max_words"
            )
        return ids.astype(np.int32)

    def write(self, sources: Sequence[Ids], decoding: Decoding, earlier: Ids = NOTHING) -> list[Ids]:
        network, ends, found = self.network, self.settings.ends, []
        openings, controls = (
            [self._decoded(source, earlier) for source in sources],
            Controls(self.settings.opening, ends[0], ends_among_best=True),
        )
        longest = max(sources, key=len, default=NOTHING)
        self._decoded(longest, np.zeros(decoding.max_words - 1, np.int32))
        a_token = 2 * sum(block.attention.branch.key.weight[:, 0].nbytes for block in network.decoder.blocks)
        an_article = a_token * (len(longest) + decoding.beam * decoding.max_words)
        for part in in_chunks(len(sources), max(1, min(2 * self.ops.GROUP, _CACHE_BYTES // an_article)), "Writing"):
            writer = Writer(
                network, sources[part], openings[part], decoding.beam, ends, decoding.max_words - len(earlier)
            )
            with self.ops.crew():
                found += search(writer, len(sources[part]), controls, decoding, network.table, earlier)
        return found

    def trace(self, source: Tokens, summary: Tokens) -> Trace:
        self._decoded(source.ids, summary.ids[:-1])
        opening, unknown = np.array(self.settings.opening, np.int32), BLANK if self.unknown is None else self.unknown
        return TransformerTrace(self.network, opening, unknown, source, summary)

    def prepared(self, walk: Walk) -> Self:
        if walk.centred or walk.through_switch:
            raise InputError("`centred` and `through_switch` are settings of the LSTM summarizer")
        return self.to(dtype=walk.dtype)

    def randomised(self, seed: int = 0) -> Self:
        return replace(super().randomised(seed), title=f"{self.title}, with random weights")

    def fingerprint(self) -> str:
        return fingerprint_of(super().fingerprint(), self.settings, self.pieces.frame, self.pieces.tokenizer.to_str())
