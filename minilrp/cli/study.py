"""`minilrp study`."""

from pathlib import Path

from minilrp.report import FIGURE_SUFFIXES
from minilrp.training.team import join
from minilrp.validation.study import STUDIED, Study, study_tables

from .console import progress, say, show_tables
from .options import (
    ARTICLES_AT_ONCE,
    Options,
    Parser,
    add_model_and_input,
    examples,
    names,
    open_model,
    writing,
)
from .output import check_output


def add_arguments(parser: Parser) -> None:
    add_model_and_input(parser, "DATA", limit=500)
    parser.add_argument(
        "--methods", type=names, default=STUDIED, metavar="NAME,NAME", help=f"default: {','.join(STUDIED)}"
    )
    parser.add_argument(
        "--out", type=Path, metavar="FILE", help=f"draw the tables as a figure: {', '.join(FIGURE_SUFFIXES)}"
    )


def run(options: Options) -> None:
    team = join()
    if options.out and team.leads:
        check_output(options.out, options.input, FIGURE_SUFFIXES)
    study = Study(open_model(options), options.methods, **writing(options))
    articles = (example.article for example in examples(options))
    tables = study_tables(progress(team.map_in_order(study, articles, ARTICLES_AT_ONCE), options.limit))
    show_tables(tables, options.json)
    if options.out and team.leads:
        from minilrp.report.figures import write_tables

        write_tables(options.out, tables)
        say(f"Wrote {options.out}")
