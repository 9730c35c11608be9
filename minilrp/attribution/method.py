"""What a method is asked, and what it answers."""

from typing import NamedTuple

import numpy as np

from minilrp.engine.backend import to_host
from minilrp.engine.ledger import Ledger
from minilrp.engine.tape import Tape
from minilrp.models.lstm.batch import Ids, make_batch
from minilrp.models.lstm.model import Summarizer


class Case:
    """The model's own forward pass over one article and its summary."""

    def __init__(self, model: Summarizer, source: Ids, summary: Ids) -> None:
        self.model, self.source, self.summary, self.tape = model, source, summary, Tape()
        self.batch = make_batch([source], [summary], model.config, model.ops)
        if not model.config.pointer:  # then each word's own logit is all that is needed
            self.batch = self.batch._replace(rows=self.batch.rows[:0])
        with np.errstate(all="ignore"):  # the finished map is checked
            self.run = model.network.run(self.tape, self.batch)

    @property
    def attention(self) -> np.ndarray:
        return to_host(self.run.attention.data)[0, :, : len(self.source)].copy()

    @property
    def copied(self) -> np.ndarray | None:
        return None if self.run.copied is None else to_host(self.run.copied.data)[0].copy()


class Maps(NamedTuple):
    relevance: np.ndarray  # [summary words, source tokens]
    ledger: Ledger | None = None


class Method:
    name: str
    tells_words_apart: bool = True  # whether another word in the same place would get another map

    def prepare(self, model: Summarizer) -> Summarizer:
        """The form of the model that this method works on. It computes the same function."""
        return model

    def __call__(self, case: Case) -> Maps:
        raise NotImplementedError
