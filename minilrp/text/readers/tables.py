"""CSV and TSV, as programs write them and as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

from minilrp.errors import InputError
from minilrp.text.limits import MAX_RECORD_BYTES
from minilrp.text.readers.columns import Columns
from minilrp.text.readers.example import Record
from minilrp.text.readers.sources import Source, too_large

HEADER_LINES = 20
_MAX_HEADER_LENGTH = 20_000
_DELIMITERS = ",\t;|"
# A cell such as `"Run," she said`, which no CSV writer makes: its file has no quoting, as TSV often has not.
_BARE_QUOTE = re.compile(r'(?:(?:"(?:[^"]|"")*+"|[^"\t][^\t]*+)?\t)*+"(?:[^"\t]|"")*+" *[^ \t\n]')


class Header(NamedTuple):
    line: int
    delimiter: str
    names: list[str]

    @property
    def filled(self) -> int:
        return sum(map(bool, self.names))


def find_header(lines: Sequence[str], columns: Columns, delimiter: str = ",") -> Header | None:
    """The line and delimiter that give the most known column names, or else the first that gives several columns."""
    headers = []
    for number, line in enumerate(lines, 1):
        if len(line) > _MAX_HEADER_LENGTH:
            break
        for candidate in (delimiter, *_DELIMITERS):
            names = [name.strip() for name in next(csv.reader([line], delimiter=candidate, skipinitialspace=True), [])]
            if any(names):
                headers.append(Header(number, candidate, names))
        if line.count('"') % 2:  # the next lines are inside a cell
            break
    if known := [header for header in headers if "article" in columns.roles(header.names)]:
        best = max(known, key=lambda header: len(columns.roles(header.names)))
        # One known name below a row as full may be a value, such as "text" in a column of types.
        rivals = [header for header in headers if header.line < best.line and header.filled >= max(best.filled, 2)]
        is_sure = len(columns.roles(best.names)) > 1 or columns.article is not None
        return best if is_sure else next((header for header in rivals if header.delimiter == best.delimiter), best)
    short = [header for header in headers if max(map(len, header.names)) < 40]
    return max(short or headers, key=lambda header: (header.filled > 1, -header.line), default=None)


def read_table(source: Source, pieces: Iterator[str], columns: Columns, delimiter: str = ",") -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    lines = source.lines(pieces)
    top = list(islice(lines, HEADER_LINES))
    header = find_header([line for _, line in top], columns, delimiter)
    if header is None:
        raise InputError(f"{source}: no header row names the columns")
    layout = columns.layout(header.names, source.at(header.line))

    lines = chain(top[header.line :], lines)
    width = len(header.names)
    named_width = max(index for index, name in enumerate(header.names, 1) if name)
    for number, line in lines:
        place = source.at(number)
        cells = _cells(line, lines, header.delimiter, place)
        if not any(map(str.strip, cells)) or [cell.strip() for cell in cells] == header.names:
            continue
        if len(cells) < named_width or any(map(str.strip, cells[width:])):
            raise InputError(
                f"{place}: the header has {width} cells and this row has {len(cells)}. "
                f"A text that holds {header.delimiter!r} or a line break must be in double quotes"
            )
        yield layout.record(cells, place)


def _cells(line: str, later: Iterator[tuple[int, str]], delimiter: str, place: str) -> list[str]:
    """The row that starts with `line`, and goes on in the `later` lines if a quote is open."""
    if delimiter == "\t" and _BARE_QUOTE.match(line):
        return line.removesuffix("\n").split("\t")

    def row_lines() -> Iterator[str]:
        size = len(line)
        yield line
        for _, more in later:
            size += len(more)
            if size > MAX_RECORD_BYTES:
                raise too_large(place)
            yield more

    try:
        return next(csv.reader(row_lines(), delimiter=delimiter, skipinitialspace=True, strict=True), [])
    except csv.Error as error:
        raise InputError(f"{place}: a double quote in this row is not closed or not doubled ({error})") from error
