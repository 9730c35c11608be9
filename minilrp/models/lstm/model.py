"""The summarizer as users meet it: texts in, texts out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from minilrp.engine.backend import Backend, backend_of, choose_backend, to_host
from minilrp.engine.tape import Tape
from minilrp.errors import InputError
from minilrp.layers.weights import Arrays
from minilrp.storage import PathLike
from minilrp.text.detokenizer import detokenize
from minilrp.text.vocabulary import Vocabulary

from .batch import Ids, groups, make_batch
from .checkpoint import Checkpoint, read_checkpoint, write_checkpoint
from .config import Config, Decoding
from .decoding import Search
from .network import Network
from .reading import Reading, as_list, read_article, report_unread, summary_words

BUNDLED = Path(__file__).with_name("small.h5")


@dataclass(frozen=True, eq=False, repr=False)
class Summarizer:
    """Wherever a method takes a text, a list of texts is a batch and gives a list of results."""

    network: Network
    vocabulary: Vocabulary
    config: Config

    def summarize(self, article: str | Sequence[str], *, max_source: int | None = None, **decoding: Any) -> Any:
        """The summary as text. `min_words`, `max_words`, `beam` and `block_trigrams` override the model's defaults."""
        search = self.config.decoding.overridden(**decoding)
        readings = self.read(article, max_source)
        written = self.write([reading.ids for reading in readings], search)
        texts = [self.text(ids, reading) for ids, reading in zip(written, readings, strict=True)]
        return texts[0] if isinstance(article, str) else texts

    def score(
        self, article: str | Sequence[str], summary: str | Sequence[str], *, max_source: int | None = None
    ) -> Any:
        """The log-probability of each of the summary's words. One that the model cannot write is scored as <unk>."""
        readings = self.read(article, max_source)
        summaries = list(map(self.summary_ids, summary_words(summary, len(readings)), readings))
        scores = self.log_probabilities([reading.ids for reading in readings], summaries)
        return scores[0] if isinstance(article, str) else scores

    @property
    def words(self) -> list[str]:
        return self.vocabulary.words

    @property
    def parameter_count(self) -> int:
        return sum(array.size for array in self.network.parameters().values())

    @property
    def ops(self) -> Backend:
        return backend_of(self.network.mix.weight)

    @property
    def dtype(self) -> np.dtype:
        return self.network.mix.weight.dtype

    def __repr__(self) -> str:
        return f"<Summarizer of {self.parameter_count:,} {self.dtype} parameters on {self.ops.NAME}: {self.config}>"

    # Between texts and ids

    def read(self, articles: str | Sequence[str], max_source: int | None = None) -> list[Reading]:
        limit = self.config.max_source if max_source is None else max_source
        readings = [read_article(article, self.vocabulary, limit) for article in as_list(articles)]
        report_unread(readings)
        return readings

    def reading_of(self, article: str, source: list[str], summary: Sequence[str]) -> tuple[Reading, Ids]:
        """The ids of tokens that were read and written before."""
        reading = Reading(article, source, *self.vocabulary.encode_source(source), len(source))
        return reading, self.summary_ids(summary, reading)

    def summary_ids(self, words: Sequence[str], reading: Reading) -> Ids:
        return self.vocabulary.encode_summary(words, reading.extra if self.config.pointer else [])

    def text(self, ids: Ids, reading: Reading) -> str:
        return detokenize(self.vocabulary.decode(ids, reading.extra), reading.article).text

    # On ids. In a source, BLANK stands for a token whose vector is zero.

    def write(self, sources: Sequence[Ids], decoding: Decoding | None = None) -> list[Ids]:
        """A summary of each source, without </s>."""
        return Search(self.network, self.config, decoding or self.config.decoding)(sources)

    def log_probabilities(self, sources: Sequence[Ids], summaries: Sequence[Ids], last_only: bool = False) -> list[Any]:
        """For each pair, an array with log p of each word given the earlier ones, or with that of the last alone."""
        results: list[Any] = [None] * len(sources)

        def score(group: np.ndarray) -> None:
            batch = make_batch(
                [sources[i] for i in group], [summaries[i] for i in group], self.config, self.ops, last_only
            )
            for i, row in zip(group, to_host(self.network.run(Tape(), batch).log_p.data), strict=True):
                results[i] = row[len(summaries[i]) - 1 if last_only else 0 : len(summaries[i])].copy()

        self.ops.spread(score, groups([len(summary) for summary in summaries], self.ops))
        return results

    # Making, moving and saving

    @classmethod
    def random(cls, config: Config, vocabulary: Vocabulary, seed: int = 0, dtype: Any = np.float32) -> Self:
        return cls(Network.random(config, len(vocabulary), seed, dtype), vocabulary, config)

    @classmethod
    def from_arrays(cls, arrays: Arrays, words: Sequence[str], config: Config | None = None) -> Self:
        """From weights in PyTorch's layout, whose precision is kept. They decide the sizes, pointer and coverage."""
        network, vocabulary = Network.from_arrays(arrays), Vocabulary(words)
        rows, features = network.embedding.weight.shape
        if rows != len(vocabulary):
            raise InputError(f"the embedding has {rows:,} rows, but there are {len(vocabulary):,} words")
        sizes: dict[str, Any] = {"embedding": features, "hidden": network.encoder.hidden}
        config = replace(config or Config(rows), **sizes, pointer=network.switch is not None, coverage=network.covers)
        return cls(network, vocabulary, config)

    def to(self, device: str | None = None, dtype: Any = None) -> Self:
        """The same model on another device or in another precision."""
        ops, dtype = self.ops if device is None else choose_backend(device), np.dtype(dtype or self.dtype)
        if ops is self.ops and dtype == self.dtype:
            return self

        def convert(array: Any) -> Any:
            return array.astype(dtype) if ops is self.ops else ops.xp.asarray(to_host(array), dtype)

        return replace(self, network=self.network.converted(convert))

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(self.config, self.words, self.network.parameters())

    def save(self, path: PathLike) -> None:
        """Writes configuration, vocabulary and weights: all but what resuming a training run needs."""
        write_checkpoint(path, self.checkpoint())


def load(path: PathLike | None = None, device: str = "auto") -> Summarizer:
    """The model in a checkpoint; without a path, the bundled one."""
    checkpoint = read_checkpoint(BUNDLED if path is None else path)
    return Summarizer.from_arrays(checkpoint.weights, checkpoint.words, checkpoint.config).to(device)
