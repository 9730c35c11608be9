"""JSON Lines and JSON, streamed by one parser, since either is often saved under the other's name."""

import json
import re
from collections.abc import Iterator
from typing import Any

from minilrp.errors import InputError
from minilrp.text.limits import MAX_RECORD_BYTES
from minilrp.text.readers.columns import Columns
from minilrp.text.readers.example import Record
from minilrp.text.readers.sources import Source, too_large

_NOT_SPACE = re.compile(r"\S")


def read_json(source: Source, pieces: Iterator[str], columns: Columns) -> Iterator[Record]:
    names, layout = None, None
    for place, row in _rows(_Scanner(source, pieces), columns):
        if not isinstance(row, dict):
            raise InputError(f'{place}: a record must be an object such as {{"article": "..."}}, not {repr(row)[:40]}')
        if layout is None or list(row) != names:
            names = list(row)
            layout = columns.layout(names, place)
        yield layout.record(list(row.values()), place)


def _rows(scanner: "_Scanner", columns: Columns) -> Iterator[tuple[str, Any]]:
    """The values at the top of the file, with arrays and wrappers such as {"data": [...]} opened."""
    is_first = True
    while scanner.peek():
        if scanner.peek() == "[":
            yield from scanner.array()
            continue
        place, value = scanner.value()
        lists = [part for part in value.values() if part and isinstance(part, list)] if isinstance(value, dict) else []
        tables = [part for part in lists if isinstance(part[0], dict) and "article" in columns.roles(list(part[0]))]
        if len(tables) == 1 and not _has_article_text(value, columns):
            yield from ((f"{place}, record {number}", row) for number, row in enumerate(tables[0], 1))
        elif is_first and _may_be_columns(value) and not scanner.peek():
            raise InputError(
                f"{place}: these lists could be whole columns or one article's sentences. "
                "Write an array with one object for each article"
            )
        else:
            yield place, value
        is_first = False


def _has_article_text(row: dict[str, Any], columns: Columns) -> bool:
    return "article" in columns.roles([name for name, value in row.items() if isinstance(value, str)])


def _may_be_columns(value: Any) -> bool:
    if not isinstance(value, dict) or not all(isinstance(part, list) for part in value.values()):
        return False
    lengths = {len(part) for part in value.values()}
    return len(lengths) == 1 and lengths.pop() > 1


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for key, value in pairs:
        if row.setdefault(key, value) is not value and row[key] != value:
            raise ValueError(f"the key {key[:40]!r} has two values")
    return row


class _Scanner:
    """Decodes one value at a time, and holds little more of the text than that value."""

    def __init__(self, source: Source, pieces: Iterator[str]) -> None:
        self._source, self._pieces = source, pieces
        self._decode = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode
        self._text, self._position, self._line = "", 0, 1

    def peek(self) -> str:
        """Move to the next character that is not a space and return it, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            self._move_to(len(self._text))
            if not self._read_more():
                return ""
        self._move_to(found.start())
        return found[0]

    def value(self) -> tuple[str, Any]:
        self.peek()
        place = self._source.at(self._line)
        while True:
            try:
                value, end = self._decode(self._text, self._position)
            except json.JSONDecodeError as error:
                # The longest token that can be cut off, outside a string, is "-Infinity".
                may_go_on = error.msg.startswith("Unterminated") or len(self._text) - error.pos < 10
                if may_go_on and len(self._text) - self._position > MAX_RECORD_BYTES:
                    raise too_large(place) from None
                if may_go_on and self._read_more():
                    continue
                line = self._line + self._text.count("\n", self._position, error.pos)
                where = f" on line {line}" if line != self._line else ""
                raise InputError(f"{place}: not valid JSON ({error.msg.removesuffix(' at')}{where})") from None
            except (ValueError, RecursionError) as error:
                raise InputError(f"{place}: not usable JSON ({error})") from None
            self._move_to(end)
            return place, value

    def array(self) -> Iterator[tuple[str, Any]]:
        self._position += 1
        number = 0
        while self.peek() != "]":
            number += 1
            place, value = self.value()
            yield f"{place}, record {number}", value
            if self.peek() == ",":
                self._position += 1
            elif self.peek() != "]":
                raise InputError(f"{self._source.at(self._line)}: not valid JSON (expecting ',' or ']')")
        self._position += 1

    def _move_to(self, position: int) -> None:
        self._line += self._text.count("\n", self._position, position)
        self._position = position

    def _read_more(self) -> bool:
        """At least double the text that is left, so that a long value is decoded only a few times."""
        rest, more, size = self._text[self._position :], [], 0
        for piece in self._pieces:
            more.append(piece)
            size += len(piece)
            if size > len(rest):
                break
        if size:
            self._text, self._position = "".join([rest, *more]), 0
        return size > 0
