"""A file or standard input, opened as bytes or as text."""

import bz2
import codecs
import gzip
import io
import lzma
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from minilrp.errors import InputError
from minilrp.text.limits import MAX_RECORD_BYTES


def _open_zstandard(file: Any) -> Any:
    import pyarrow

    return io.BufferedReader(pyarrow.input_stream(file, compression="zstd"))


DECOMPRESSORS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": _open_zstandard,
}
_ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with --encoding (cp1252 for Windows ANSI)"


def too_large(place: str) -> InputError:
    return InputError(f"{place}: the record is larger than the limit of {MAX_RECORD_BYTES // 2**20} MiB")


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote in a one-line message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def uncompressed(path: Path) -> Path:
    """The name that a file would have without compression."""
    return path.with_suffix("") if path.suffix.lower() in DECOMPRESSORS else path


@dataclass(frozen=True)
class Source:
    """With no path, standard input. `name` tells the file from the others that are read with it."""

    path: Path | None
    encoding: str | None = None
    name: str | None = None

    def __str__(self) -> str:
        return "standard input" if self.path is None else str(self.path)

    def at(self, line: int) -> str:
        return f"{self}, line {line}"

    @contextmanager
    def open(self) -> Iterator[Any]:
        """The decompressed bytes. A failure to read them, then or later, becomes an `InputError`."""
        try:
            with ExitStack() as stack:
                if self.path is None:
                    yield sys.stdin.buffer
                    return
                file = stack.enter_context(self.path.open("rb"))
                decompress = DECOMPRESSORS.get(self.path.suffix.lower())
                yield stack.enter_context(decompress(file)) if decompress else file
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            cause = getattr(error, "strerror", None) or f"the file is damaged or cut short ({first_line(error)})"
            raise InputError(f"{self}: {cause}") from error

    def pieces(self, newline: str | None = None) -> Iterator[str]:
        """The text line by line, each ending in "\\n". A line past the record limit comes in several pieces."""
        with self.open() as file:
            is_marked_utf16 = hasattr(file, "peek") and file.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            encoding = self.encoding or ("utf-16" if is_marked_utf16 else "utf-8")
            try:
                # Bad bytes are let through as surrogates, so that their line is known.
                text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline=newline)
            except LookupError as error:
                raise InputError(f"{encoding!r} is not a known text encoding") from error
            line = 1
            try:
                while piece := text.readline(MAX_RECORD_BYTES + 2):
                    if "\0" in piece:
                        raise InputError(
                            f"{self.at(line)}: a NUL character, so the file is binary, damaged, "
                            "or UTF-16 without a byte order mark (then give --encoding utf-16-le)"
                        )
                    if not piece.isascii():
                        piece.encode()
                        piece = piece.removeprefix("\ufeff")  # joined files have byte order marks on later lines too
                    yield piece
                    line += piece.endswith("\n")
            except UnicodeError as error:
                raise InputError(f"{self.at(line)}: not {encoding.upper()} text. {_ENCODING_ADVICE}") from error
            finally:
                if not text.closed:
                    text.detach()  # or it would close standard input

    def lines(self, pieces: Iterator[str] | None = None) -> Iterator[tuple[int, str]]:
        """Whole lines with their numbers, from the start or from `pieces` of this source."""
        for number, line in enumerate(pieces or self.pieces(), 1):
            if len(line.removesuffix("\n")) > MAX_RECORD_BYTES:
                raise too_large(self.at(number))
            yield number, line
