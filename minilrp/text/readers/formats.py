"""Tell a file's format from its name or its first lines, and hand it to that format's reader."""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from minilrp.errors import InputError
from minilrp.text.readers.columns import Columns
from minilrp.text.readers.documents import read_document
from minilrp.text.readers.example import Record
from minilrp.text.readers.json_records import read_json
from minilrp.text.readers.pairs import find_target, read_pairs
from minilrp.text.readers.parquet import read_parquet
from minilrp.text.readers.shards import read_shard
from minilrp.text.readers.sources import Source, uncompressed
from minilrp.text.readers.tables import HEADER_LINES, find_header, read_table

_SUFFIXES = {
    "text": (),
    "story": (".story",),
    "jsonl": (".jsonl", ".ndjson"),
    "json": (".json",),
    "csv": (".csv",),
    "tsv": (".tsv", ".tab"),
    "parquet": (".parquet", ".pq"),
    "lines": (".source", ".src"),
    "bin": (".bin",),
}
FORMATS = tuple(_SUFFIXES)

_ADVICE = {
    (".target", ".tgt", ".tagged"): "this file holds summaries. Give the file of articles, which will find it",
    (".zip", ".tar", ".tgz", ".7z", ".rar"): "this is an archive. Unpack it first",
    (".xlsx", ".xls", ".ods", ".numbers"): "this is a workbook. Save it as CSV",
    (".pdf", ".docx", ".doc", ".odt", ".rtf", ".html", ".htm", ".xml"): "this is not plain text. Save it as .txt",
}
_JSON_START = re.compile(r'\s*+(?:\[\s*+)?\{\s*+"')


def format_from_name(path: Path) -> str | None:
    suffix = uncompressed(path).suffix.lower()
    for format, suffixes in _SUFFIXES.items():
        if suffix in suffixes:
            return format
    for suffixes, advice in _ADVICE.items():
        if suffix in suffixes:
            raise InputError(f"{path}: {advice}")
    if uncompressed(path).name == "vocab":
        raise InputError(f"{path}: this is a vocabulary, and holds no articles")
    return "lines" if find_target(path) else None


def read_records(source: Source, format: str | None, columns: Columns) -> Iterator[Record]:
    """With no format, the source is plain text unless it begins as JSON or with a table's header."""
    pieces = source.pieces()
    if format is None:
        top = _top_lines(pieces)
        format, pieces = _format_from_text(top, columns), chain(top, pieces)
    match format:
        case "jsonl" | "json":
            return read_json(source, pieces, columns)
        case "csv" | "tsv":
            return read_table(source, pieces, columns, "," if format == "csv" else "\t")
        case "parquet":
            return read_parquet(source, columns)
        case "bin":
            return read_shard(source, columns)
        case "lines":
            return read_pairs(source)
        case _:
            return read_document(source, pieces)


def _top_lines(pieces: Iterator[str]) -> list[str]:
    top = []
    for line in pieces:
        top.append(line)
        # A pipe of JSON Lines is answered from its first record on.
        if len(top) == HEADER_LINES or len(line) > 100_000 or _JSON_START.match(line):
            break
    return top


def _format_from_text(top: list[str], columns: Columns) -> str:
    if _JSON_START.match("".join(top)):
        return "json"
    header = find_header(top, columns)
    if header is None:
        return "text"
    roles = columns.roles(header.names)
    is_table = "article" in roles and (len(roles) > 1 or (header.delimiter == "\t" and header.filled > 1))
    return "csv" if is_table or columns.article is not None else "text"
