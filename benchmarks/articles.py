"""The options and the articles that the benchmarks of truthfulness share."""

import argparse
import logging
import sys
from collections.abc import Iterable
from itertools import islice

from tqdm import tqdm

import minilrp
from minilrp.attribution.deleter import Deleter
from minilrp.report.terminal import table_view
from minilrp.validation.deletion import DeletionTest
from minilrp.validation.statistics import Table
from minilrp.validation.validate import TESTED_WORDS, plan_for, spread_over


def parser_for(module: str, description: str | None) -> argparse.ArgumentParser:
    logging.getLogger("minilrp.unread").disabled = True
    parser = argparse.ArgumentParser(prog=f"python -m benchmarks.{module}", description=description)
    parser.add_argument("data")
    parser.add_argument("--model", help="default: the bundled one")
    parser.add_argument("--limit", type=int, default=100, help="articles")
    parser.add_argument("--skip", type=int, default=0, help="leave out the first N articles")
    parser.add_argument("--every", type=int, default=1, help="take every Nth article")
    parser.add_argument("--cut", type=int, help="keep the first N words of each article")
    parser.add_argument("--words", type=int, help="tested in each summary, spread over it; default: as validate")
    return parser


def deletion_tests(model: minilrp.Model, options: argparse.Namespace) -> Iterable[DeletionTest]:
    """One for each article, on the model's own summary."""
    stop, plan = options.skip + options.limit * options.every, plan_for(model)
    for example in tqdm(list(islice(minilrp.read(options.data), options.skip, stop, options.every)), disable=None):
        (source,) = model.read(" ".join(example.article.split()[: options.cut]))
        (summary,) = model.summaries([source])
        words = spread_over(list(range(len(summary.words)))[:TESTED_WORDS], options.words or plan.words)
        yield DeletionTest(Deleter(model, source, summary, words), tries=plan.tries)


def show(table: Table) -> None:
    print(table_view(table, sys.stdout), end="\n\n")
