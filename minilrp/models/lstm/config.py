"""A summarizer's sizes and defaults, and the presets."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from minilrp.errors import check_range
from minilrp.text.limits import MAX_SOURCE_TOKENS, MAX_SUMMARY_TOKENS

MAX_BEAM = 64


@dataclass(frozen=True)
class Decoding:
    beam: int = 1  # 1 is greedy
    min_words: int = 1
    max_words: int = 200
    block_trigrams: bool = False

    def __post_init__(self) -> None:
        check_range("beam", self.beam, 1, MAX_BEAM)
        check_range("max_words", self.max_words, 1, MAX_SUMMARY_TOKENS)
        check_range("min_words", self.min_words, 0, self.max_words)

    def overridden(self, **options: Any) -> Self:
        """With the options that are not None. A length limit that was not given yields to one that was."""
        given = {name: value for name, value in options.items() if value is not None}
        if "min_words" in given:
            check_range("min_words", given["min_words"], 0, MAX_SUMMARY_TOKENS)
            given.setdefault("max_words", max(self.max_words, given["min_words"]))
        if "max_words" in given:
            given.setdefault("min_words", min(self.min_words, given["max_words"]))
        return replace(self, **given)


@dataclass(frozen=True)
class Config:
    vocabulary: int = 50_000  # at most: a small corpus may have fewer words
    embedding: int = 128
    hidden: int = 256
    pointer: bool = False
    coverage: bool = False
    max_source: int = 400  # tokens of an article that are read
    max_summary: int = 100  # words of a summary that are trained on
    pad_with_unknown: bool = False  # as in the paper: fill articles up to max_source with <unk>, unmasked
    decoding: Decoding = field(default_factory=Decoding)

    def __post_init__(self) -> None:
        check_range("vocabulary", self.vocabulary, 5, 10_000_000)
        check_range("embedding", self.embedding, 1, 16_384)
        check_range("hidden", self.hidden, 1, 16_384)
        check_range("max_source", self.max_source, 1, MAX_SOURCE_TOKENS)
        check_range("max_summary", self.max_summary, 1, MAX_SUMMARY_TOKENS)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), decoding=Decoding(**fields["decoding"]))


_BEAM_SEARCH = Decoding(beam=4, min_words=35, max_words=100, block_trigrams=True)
PRESETS = {
    "paper": Config(),
    "pointer": Config(pointer=True, coverage=True, decoding=_BEAM_SEARCH),
    "small": Config(10_000, 96, 128, pointer=True, coverage=True, decoding=_BEAM_SEARCH),
    "tiny": Config(1_000, 48, 64, max_source=100, max_summary=50, decoding=Decoding(max_words=50)),
}
