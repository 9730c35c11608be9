"""One article a line, with the summaries on the same lines of a second file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from minilrp.errors import InputError
from minilrp.text.readers.example import Record
from minilrp.text.readers.sources import DECOMPRESSORS, Source, uncompressed

_TARGET_NAMES = {"source": "target", "src": "tgt", "article": "title"}
# Gigaword's "article" counts only after a split's name: `article.txt` beside `title.txt` is one article.
_SOURCE_NAME = re.compile(
    r"(?<![^._-])(?:source|src|(?:(?<=train.)|(?<=valid.)|(?<=test.)|(?<=dev.))article)(?![^._-])",
    re.IGNORECASE | re.ASCII,
)


def find_target(path: Path) -> Path | None:
    """The summaries beside `test.source`, `test.txt.src`, `src-test.txt`, `train.article.txt` and their like."""
    name = uncompressed(path).name
    if not (matches := list(_SOURCE_NAME.finditer(name))):
        return None
    part = matches[-1]
    word = _TARGET_NAMES[part[0].lower()]
    target = name[: part.start()] + (word.upper() if part[0].isupper() else word) + name[part.end() :]
    compressions = (path.name[len(name) :], "", *DECOMPRESSORS)
    candidates = (path.with_name(target + tags + packed) for tags in (".tagged", "") for packed in compressions)
    return next(filter(Path.is_file, candidates), None)


def read_pairs(source: Source) -> Iterator[Record]:
    summaries: Iterator[tuple[int, str]] = iter(())
    if source.path and (target_path := find_target(source.path)):
        target = replace(source, path=target_path)
        # Checked first, because a user who stops after a few examples would never learn of it.
        (source_filled, source_lines), (target_filled, target_lines) = _extent(source), _extent(target)
        if source_filled > target_lines or target_filled > source_lines:
            raise InputError(
                f"{source} and {target} are not aligned: they have {source_filled:,} and {target_filled:,} lines"
            )
        summaries = _lines(target)
    for number, article in _lines(source):
        _, summary = next(summaries, (number, ""))
        if article.strip() or summary.strip():
            yield Record(source.at(number), article, summary, number=number)


def _lines(source: Source) -> Iterator[tuple[int, str]]:
    """A carriage return ends a line only in a file that has no line feed."""
    for number, line in source.lines(source.pieces(newline="\n")):
        if number == 1 and not line.endswith("\n"):
            yield from enumerate(line.removesuffix("\r").split("\r"), 1)
        else:
            yield number, line.replace("\r", " ")


def _extent(source: Source) -> tuple[int, int]:
    """The numbers of the last line that has text, and of the very last."""
    filled = number = 0
    for number, line in _lines(source):
        if line.strip():
            filled = number
    return filled, number
