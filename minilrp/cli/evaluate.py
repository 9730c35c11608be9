"""`minilrp evaluate`."""

from collections.abc import Iterator

from minilrp.errors import InputError
from minilrp.text.readers import Example
from minilrp.text.readers.columns import listed
from minilrp.validation.rouge import rouge_table, score_summary

from .console import show_tables
from .options import Options, Parser, add_model_and_input, examples
from .summarize import summaries


def add_arguments(parser: Parser) -> None:
    add_model_and_input(parser, "DATA")


def run(options: Options) -> None:
    scores = [
        score_summary(example.article, example.summary or "", line["summary"])
        for example, line in summaries(options, _with_references(options))
    ]
    show_tables([rouge_table(scores)], options.json)


def _with_references(options: Options) -> Iterator[Example]:
    for example in examples(options):
        if not example.summary:
            advice = f". The columns are {listed(example.columns)}; name one with --summary-column"
            raise InputError(
                f"{options.input}: {example.id} has no reference summary{advice if example.columns else ''}"
            )
        yield example
