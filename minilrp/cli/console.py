"""Messages and progress go to standard error, results to standard output."""

import json
import logging
import sys
from collections.abc import Iterable, Iterator
from typing import Any, TypeVar

from tqdm import tqdm

from minilrp.report.safe import printable
from minilrp.training.team import join

Item = TypeVar("Item")


def say(message: str) -> None:
    tqdm.write(printable(message), sys.stderr)


def show(text: str) -> None:
    """Prints a result, which is already safe for a terminal."""
    if join().leads:
        tqdm.write(text, sys.stdout)


def show_json(fields: dict[str, Any]) -> None:
    show(json.dumps(fields, allow_nan=False, default=lambda array: array.tolist()))


def progress(items: Iterable[Item], total: int | None = None) -> Iterator[Item]:
    yield from tqdm(items, total=total, unit=" articles", delay=2, leave=False, disable=None if join().leads else True)


class _Console(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


def log_to_console(level: int) -> None:
    log = logging.getLogger("minilrp")
    log.handlers, log.propagate = [_Console()], False
    log.setLevel(level)
    logging.getLogger("minilrp.unread").disabled = True  # every command's output says how much was read
