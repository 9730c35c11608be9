"""The pieces of work that are timed, and their inputs, which are the same for every contender."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

import minilrp
from minilrp.models.lstm.config import PRESETS, Config
from minilrp.models.lstm.network import Network
from minilrp.text.tokenizer import tokenize
from minilrp.text.vocabulary import SPECIAL

WRITTEN = 50  # words that are decoded or explained
PAPER, POINTER, SMALL = PRESETS["paper"], PRESETS["pointer"], PRESETS["small"]
SMALL_PLAIN = replace(SMALL, pointer=False, coverage=False)


class Inputs(NamedTuple):
    arrays: dict[str, np.ndarray]
    sources: list[np.ndarray]
    summaries: list[np.ndarray]


@dataclass(frozen=True)
class Work:
    name: str
    job: str  # train, maps, lrp or greedy
    config: Config = PAPER
    articles: int = 16
    tokens: int = 400
    mixed: bool = False  # of mixed length, which the peers pad and do not mask
    support: bool = False  # maps come with each word's log p and support, which the peers do not compute

    def inputs(self, data: str | None) -> Inputs:
        rng, words = np.random.default_rng(0), self.config.vocabulary
        arrays = Network.random(self.config, words).parameters()
        for array in arrays.values():
            array += 0.02 * rng.standard_normal(array.shape, np.float32)
        arrays["output.bias"][: len(SPECIAL)] = -30  # the peers would write control tokens
        lengths = _mixed_lengths(self.articles, data) if self.mixed else [(self.tokens, 100)] * self.articles
        sources = [rng.integers(len(SPECIAL), words, length, np.int32) for length, _ in lengths]
        summaries = [
            rng.integers(len(SPECIAL), words, n if self.job == "train" else WRITTEN, np.int32) for _, n in lengths
        ]
        return Inputs(arrays, sources, summaries)

    def operations(self, inputs: Inputs) -> float:
        """The floating-point operations of the matrix products that the work cannot do without."""
        v, e, h = self.config.vocabulary, self.config.embedding, self.config.hidden
        total = 0.0
        for s, t in zip(map(len, inputs.sources), map(len, inputs.summaries), strict=True):
            body = s * (8 * h * (e + h) + 2 * h * h) + t * (4 * h * (e + 3 * h) + 4 * h * h + 2 * h * s)
            maps = t * (2 * s * h * h + t / 2 * (3 * h * h + 2 * h * s))
            total += 2 * {"train": 3 * (body + t * h * v), "greedy": body + t * h * v}.get(self.job, body + maps)
        return total


def _mixed_lengths(count: int, data: str | None) -> list[tuple[int, int]]:
    """Longest first. A corpus lends its articles' lengths, up to 800 tokens; the words do not change the work."""
    if data is None:
        lengths = np.random.default_rng(1).integers((150, 25), (801, 101), (count, 2)).tolist()
    else:
        examples = islice(minilrp.read(data), count)
        lengths = [(len(tokenize(each.article, 800)), len(tokenize(each.summary or ".", 100))) for each in examples]
    return sorted(map(tuple, lengths), reverse=True)


def _three_jobs(label: str, config: Config) -> list[Work]:
    return [
        Work(f"{label}: training step", "train", config),
        Work(f"{label}: 50 maps", "maps", config, 1),
        Work(f"{label}: greedy, 16 articles", "greedy", config),
    ]


MAIN = [
    Work("Training step, 16 x 400 in, 100 out", "train"),
    Work("50 `epsilon` maps of 400 tokens", "maps", articles=1),
    Work("Greedy, 16 articles x 50 words", "greedy"),
    Work("Greedy, 1 article x 50 words", "greedy", articles=1),
    Work("`pointer`: training step", "train", POINTER),
    Work("`pointer`: 50 `epsilon` maps", "maps", POINTER, 1),
    Work("50 `lrp` maps", "lrp", articles=1),
    Work("`pointer`: 50 `lrp` maps", "lrp", POINTER, 1),
    Work("50 `lrp` maps, with log p and support", "lrp", articles=1, support=True),
]
OTHER_SIZES = [
    Work("`small`: training step", "train", SMALL),
    *_three_jobs("`small`, plain", SMALL_PLAIN),
    *_three_jobs("Hidden 100", replace(PAPER, hidden=100)),
    *_three_jobs("Hidden 512", replace(PAPER, hidden=512)),
    Work("50 maps of 4,000 tokens", "maps", articles=1, tokens=4000),
    Work("Batch 1: training step", "train", articles=1),
    Work("Batch 64: training step", "train", articles=64),
    Work("Batch 64: greedy", "greedy", articles=64),
    Work("Mixed lengths: training step", "train", mixed=True),
    Work("Mixed lengths: 50 maps of 4 articles", "maps", articles=4, mixed=True),
    Work("Mixed lengths: greedy, 16 articles", "greedy", mixed=True),
]
LARGE_BATCH = Work("Training step, 128 x 400 in, 100 out", "train", articles=128)
WORKS = {work.name: work for work in (*MAIN, *OTHER_SIZES, LARGE_BATCH)}
