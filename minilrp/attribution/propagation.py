"""Layer-wise relevance propagation through the summarizer."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from minilrp.engine.backend import Array, to_host
from minilrp.engine.ledger import Ledger
from minilrp.engine.rules import Rules
from minilrp.engine.tape import Relevance, Value
from minilrp.layers import with_attention_cut
from minilrp.models.lstm.model import Summarizer
from minilrp.models.lstm.network import SOURCE_WORDS

from .method import Case, Maps, Method

PADDING, CUSTOM = "padding", "custom"
_MOST_MAPS_AT_ONCE = 64
_MOST_BYTES_AN_ARRAY = 1 << 29


@dataclass(frozen=True)
class Propagation(Method):
    """Each word's map starts from its logit or, with a pointer, from its shares of p(word)."""

    rules: Rules
    dtype: Any = None  # by default, the model's
    name: str = CUSTOM
    centred: bool = False  # a token gets only what it gave beyond an <unk> in its place
    through_switch: bool = False  # the choice to generate is explained along with the word's logit

    def prepare(self, model: Summarizer) -> Summarizer:
        model = model.to(dtype=self.dtype)
        return replace(model, network=model.network.centred()) if self.centred else model

    def with_attention_cut(self) -> Self:
        """The paper's experiment: the relevance of attention's context goes no further."""
        return replace(self, rules=with_attention_cut(self.rules), name=f"{self.name}, attention cut")

    def starts(self, case: Case) -> dict[Value, Array]:
        """Values [1, words, ...] and the relevance with which each word starts there."""
        logit, switch, copied = case.run.logit, case.run.switch, case.run.copied
        if switch is None or copied is None:
            return {logit: logit.data}
        # The generated share G starts with G * z / max(|z|, 1), which keeps the sign of z and stays finite.
        z = logit.data + switch.data[..., 0] if self.through_switch else logit.data
        unit = case.tape.saved(copied).generated / case.model.ops.xp.maximum(abs(z), 1)
        starts = {logit: unit * logit.data, copied: copied.data}
        return starts | {switch: unit[..., None] * switch.data} if self.through_switch else starts

    def walk(self, case: Case, words: slice = slice(None), inspect: bool = False) -> Relevance:
        """One map for each of the words, all in one walk."""
        own_step = case.model.ops.xp.eye(len(case.summary), dtype=case.model.dtype)[words, None]
        seeds = {
            value: own_step.reshape(*own_step.shape, *[1] * (start.ndim - 2)) * start
            for value, start in self.starts(case).items()
        }
        return case.tape.relevance(seeds, self.rules, inspect)

    def __call__(self, case: Case) -> Maps:
        words, tokens = len(case.summary), len(case.source)
        a_map = case.batch.source.size * 2 * case.model.config.hidden * case.model.dtype.itemsize
        chunks = -(-words // max(1, min(_MOST_MAPS_AT_ONCE, _MOST_BYTES_AN_ARRAY // a_map)))
        walks = [self.walk(case, slice(words * n // chunks, words * (n + 1) // chunks)) for n in range(chunks)]
        relevance = np.concatenate([to_host(walk.inputs[case.run.source])[:, 0] for walk in walks])
        ledger = Ledger.combined(lambda parts: np.concatenate(parts)[:, 0], [walk.ledger for walk in walks])
        if case.model.config.pad_with_unknown:
            parts = {SOURCE_WORDS: relevance[:, :tokens], PADDING: relevance[:, tokens:]}
            ledger.entries.update({name: part.sum(1, float) for name, part in parts.items()})
        return Maps(relevance[:, :tokens], ledger)
