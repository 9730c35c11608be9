"""One article a line, with the summaries on the same lines of a second file."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from minilrp.errors import InputError
from minilrp.text.readers.example import Record
from minilrp.text.readers.sources import DECOMPRESSORS, Source, uncompressed

_TARGET_NAMES = {"source": "target", "src": "tgt"}
_SOURCE_NAME = re.compile(r"(?<![^._-])(?:source|src)(?![^._-])", re.IGNORECASE | re.ASCII)


def find_target(path: Path) -> Path | None:
    """The summaries beside `test.source`, `test.txt.src`, `src-test.txt` and their like."""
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
    target_path = find_target(source.path) if source.path else None
    if target_path is None:
        for number, article in source.lines():
            if article.strip():
                yield Record(source.at(number), article, number=number)
        return

    target = replace(source, path=target_path)
    for left, right in zip_longest(source.lines(), target.lines()):
        if left and right:
            if left[1].strip() or right[1].strip():
                yield Record(source.at(left[0]), left[1], right[1], number=left[0])
            continue
        longer, shorter, (number, text) = (source, target, left) if left else (target, source, right)
        if text.strip():
            raise InputError(f"{longer.at(number)}: {shorter} has no such line, so the two files are not aligned")
