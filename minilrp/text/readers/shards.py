"""The `.bin` shards of See et al.'s pointer-generator: each record is an 8-byte length and a `tf.Example`."""

from collections.abc import Iterator
from itertools import count

from minilrp.errors import InputError
from minilrp.text.limits import MAX_RECORD_BYTES
from minilrp.text.readers.example import Row
from minilrp.text.readers.sources import Source

_LENGTH_DELIMITED = 2


def read_shard(source: Source) -> Iterator[Row]:
    with source.open() as file:
        for number in count(1):
            place = f"{source}, record {number}"
            if not (prefix := file.read(8)):
                return
            length = int.from_bytes(prefix, "little")
            if length > MAX_RECORD_BYTES:
                raise InputError(f"{place}: not a pointer-generator record, or one past the size limit")
            message = file.read(length)
            if len(prefix) < 8 or len(message) < length:
                raise InputError(f"{place}: the file is cut short")
            try:
                features = _text_features(message)
            except (ValueError, IndexError) as error:
                raise InputError(f"{place}: not a tf.Example of UTF-8 text") from error
            yield Row(place, tuple(features), list(features.values()))


def _text_features(example: bytes) -> dict[str, str]:
    """Example {1: Features {1: entries {1: name, 2: Feature {1: BytesList {1: values}}}}}"""
    return {
        b"".join(_field(entry, 1)).decode(): b"\n".join(_field(entry, 2, 1, 1)).decode()
        for entry in _field(example, 1, 1)
    }


def _field(message: bytes, number: int, *inner: int) -> Iterator[bytes]:
    """The values of a field of a protocol buffer, or of the fields nested in it."""
    position = 0
    while position < len(message):
        key, position = _varint(message, position)
        length, start = _varint(message, position)
        position = start + length
        if key & 7 != _LENGTH_DELIMITED or position > len(message):
            raise ValueError("not a nested message")
        if key >> 3 == number:
            yield from _field(message[start:position], *inner) if inner else [message[start:position]]


def _varint(message: bytes, start: int) -> tuple[int, int]:
    value = 0
    for index in range(10):
        byte = message[start + index]
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise ValueError("a number that does not end")
