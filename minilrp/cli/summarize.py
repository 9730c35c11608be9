"""`minilrp summarize`."""

from collections.abc import Iterator
from typing import Any

from minilrp.report.safe import printable
from minilrp.text.readers import Example
from minilrp.training.team import join

from .console import say, show, show_json
from .options import Options, Parser, add_model_and_input, articles_at_once, examples, open_model, readable, writing
from .pace import paced


def add_arguments(parser: Parser) -> None:
    add_model_and_input(parser)


def summaries(options: Options, source: Iterator[Example]) -> Iterator[tuple[Example, dict[str, Any]]]:
    """Each example with its line of output. Closes by saying how many articles were read only in part."""
    model, keywords, team = open_model(options), writing(options), join()
    max_source = keywords.pop("max_source")
    model.decoding.overridden(**keywords)  # a bad option is refused before any article is read

    def summarize(chunk: list[Example]) -> list[tuple[Example, dict[str, Any]]]:
        sources = model.read(chunk, max_source)
        lines = (
            {"summary": summary.text, "tokens_read": len(read.words), "total_tokens": read.total}
            for summary, read in zip(model.summaries(sources, **keywords), sources, strict=True)
        )
        return [(example, {"id": example.id} | line) for example, line in zip(chunk, lines, strict=True)]

    lines = paced(summarize, readable(source, model, options), articles_at_once(model), options)
    cut, last = 0, {}
    for example, line in lines:
        if line["tokens_read"] < line["total_tokens"]:
            cut, last = cut + 1, line
        yield example, line
    if cut and team.leads:
        where = (
            f"of {last['total_tokens']:,} tokens of {last['id']}" if cut == 1 else f"tokens of {cut:,} longer articles"
        )
        say(f"Read the first {last['tokens_read']:,} {where}; --max-source reads more.")


def run(options: Options) -> None:
    for _, line in summaries(options, examples(options)):
        if options.json:
            show_json(line)
        else:
            show(printable(line["summary"]))
