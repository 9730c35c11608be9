"""`minilrp study`."""

import sys

from minilrp.report import FIGURE_SUFFIXES
from minilrp.training.team import join
from minilrp.validation.study import STUDIED, Study, study_tables

from .console import even_if_unread, say, show_tables
from .options import (
    Gather,
    Options,
    Parser,
    add_model_and_input,
    articles_at_once,
    examples,
    names,
    open_model,
    open_readers,
    readable,
    writing,
)
from .output import add_output, claiming_output
from .pace import paced


def add_arguments(parser: Parser) -> None:
    add_model_and_input(parser, "DATA", limit=500)
    usual = f"default: {','.join(STUDIED)}"
    parser.add_argument("--methods", type=names, action=Gather, default=STUDIED, metavar="NAME,NAME", help=usual)
    add_output(parser, f"draw the tables as a figure: {', '.join(FIGURE_SUFFIXES)}")


def run(options: Options) -> None:
    team, readers = join(), open_readers(options)
    with claiming_output(options, readers, FIGURE_SUFFIXES):
        model = open_model(options)
        study = Study(model, options.methods, **writing(options))
        articles = (example.article for example in readable(examples(options, readers), model, options))
        tables = study_tables(paced(study, articles, articles_at_once(model), options))
        with even_if_unread(sys.stdout):
            show_tables(tables, options.json)
        if options.out and team.leads:
            from minilrp.report.figures import write_tables

            write_tables(options.out, tables)
            say(f"Wrote {options.out}")
