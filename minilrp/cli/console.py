"""Messages and progress go to standard error, results to standard output."""

import json
import logging
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from tqdm import tqdm

from minilrp.report.safe import printable
from minilrp.report.terminal import table_view
from minilrp.training.team import join
from minilrp.validation.statistics import Table


def silence(stream: TextIO) -> None:
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())


@contextmanager
def even_if_unread(stream: TextIO) -> Iterator[None]:
    """For a run that must finish its files after the stream's reader, such as `head`, has had enough."""
    try:
        yield
    except BrokenPipeError:
        silence(stream)


def say(message: str) -> None:
    with even_if_unread(sys.stderr):
        tqdm.write(printable(message), sys.stderr)


def show(text: str) -> None:
    """Prints a result, which is already safe for a terminal."""
    if join().leads:
        tqdm.write(text, sys.stdout)


def show_json(fields: dict[str, Any]) -> None:
    show(json.dumps(fields, allow_nan=False))


def show_tables(tables: Iterable[Table], as_json: bool, aside: bool = False) -> None:
    """`aside` keeps them off standard output."""
    stream = sys.stderr if aside else sys.stdout
    for table in tables if join().leads else ():
        if as_json:
            show_json(table.plain())
        else:
            tqdm.write(f"\n{table_view(table, stream)}", stream)


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def log_to_console(level: int) -> None:
    log = logging.getLogger("minilrp")
    log.handlers, log.propagate = [_Console()], False
    log.setLevel(level)
    logging.getLogger("minilrp.unread").disabled = True  # every command's output says how much was read
