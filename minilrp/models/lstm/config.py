"""A summarizer's sizes and defaults, and the presets."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

from minilrp.errors import check_range
from minilrp.text.limits import MAX_SOURCE_TOKENS, MAX_SUMMARY_TOKENS

from ..decoding import Decoding, DecodingOptions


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

    def to_dict(self) -> dict[str, Any]:
        """As a checkpoint stores it."""
        return vars(self) | {
            "decoding": {name: getattr(self.decoding, name) for name in DecodingOptions.__annotations__}
        }

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> Self:
        return replace(cls(**fields), decoding=Decoding().overridden(**fields["decoding"]))


_BEAM_SEARCH = Decoding(beam=4, min_words=35, max_words=100, no_repeat=3)
PRESETS = {
    "paper": Config(),
    "pointer": Config(pointer=True, coverage=True, decoding=_BEAM_SEARCH),
    "small": Config(10_000, 96, 128, pointer=True, coverage=True, decoding=_BEAM_SEARCH),
    "tiny": Config(1_000, 48, 64, max_source=100, max_summary=50, decoding=Decoding(max_words=50)),
}
