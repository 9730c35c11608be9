"""`minilrp explain`."""

import sys
from typing import Any

from minilrp.attribution.explain import explain
from minilrp.report.terminal import explanation_view

from . import job, validate
from .options import Options, Parser


def word_and_rival(text: str) -> tuple[int, str]:
    word, rival = text.split("=", 1)
    return int(word), rival


def start_and_stop(text: str) -> tuple[int, int]:
    start, stop = text.split(":")
    return int(start), int(stop)


def add_arguments(parser: Parser) -> None:
    job.add_arguments(parser, beside=[])
    why = "ask why summary word N (from 0) and not WORD"
    parser.add_argument("--against", type=word_and_rival, action="append", default=[], metavar="N=WORD", help=why)
    parser.add_argument("--span", type=start_and_stop, metavar="START:STOP", help="explain these words as one")


def run(options: Options) -> None:
    if options.input is None and not (options.span or options.against or options.json):
        validate.demonstrate(options)
        return
    work = job.Job(options)
    if options.span or options.against:
        work.require_single("--span and --against")
    work.run(_explain, lambda e: explanation_view(e, sys.stdout), span=options.span, against=dict(options.against))


def _explain(*arguments: Any, span: tuple[int, int] | None, **keywords: Any) -> list[Any]:
    return [each.span(*span) if span else each for each in explain(*arguments, **keywords)]
