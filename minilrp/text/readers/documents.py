"""One article a file: plain text, or a CNN/Daily Mail story with its highlights."""

from collections.abc import Iterator

from minilrp.text.limits import MAX_RECORD_BYTES
from minilrp.text.readers.example import Record
from minilrp.text.readers.sources import Source, too_large, uncompressed


def read_document(source: Source, pieces: Iterator[str]) -> Iterator[Record]:
    parts: list[list[str]] = [[]]  # the article's lines, then each highlight's
    size = 0
    for line in pieces:
        size += len(line)
        if size > MAX_RECORD_BYTES:
            raise too_large(str(source))
        if line.strip().lower() == "@highlight":
            parts.append([])
        else:
            parts[-1].append(line)
    article, *highlights = map("".join, parts)
    summary = "\n".join(" ".join(highlight.split()) for highlight in highlights)
    yield Record(str(source), article, summary, uncompressed(source.path).stem if source.path else None)
