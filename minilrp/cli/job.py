"""What `explain` and `validate` share: a stream of articles in, results out in order, to the console and a file."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, replace
from itertools import chain, islice
from pathlib import Path
from typing import Any

from minilrp.attribution.methods import METHODS
from minilrp.errors import InputError
from minilrp.results import KIND, VERSION, Result, from_plain, save_results, to_plain
from minilrp.storage import check_writable, reading_hdf5
from minilrp.summarizer.model import Summarizer
from minilrp.text.readers import Example
from minilrp.training.team import join
from minilrp.validation.corpus import overview
from minilrp.validation.result import Validation
from minilrp.validation.statistics import Table

from .console import progress, say, show, show_json
from .journal import Journal, digest
from .options import FIGURES, Options, Parser, add_model_and_input, examples, names, open_model, writing

_SUFFIXES = (".html", ".h5", ".jsonl", *FIGURES)
_ARTICLES_A_THREAD = 4


def add_arguments(parser: Parser, beside: list[str]) -> None:
    add_model_and_input(parser, optional=True)
    parser.add_argument("--method", choices=METHODS, default="lrp", metavar="NAME", help=", ".join(METHODS))
    parser.add_argument(
        "--beside",
        type=names,
        default=beside,
        metavar="NAME,NAME",
        help=f"methods to compare with; default: {','.join(beside) or 'none'}",
    )
    parser.add_argument("--summary", metavar="TEXT", help="explain this summary of one article, not the model's own")
    parser.add_argument("--cut-attention", action="store_true", help="let no relevance through attention")
    parser.add_argument("--out", type=Path, metavar="FILE", help=f"{', '.join(_SUFFIXES)}; an interrupted run resumes")
    parser.add_argument("--overwrite", action="store_true", help="start afresh, whatever --out holds")


class Job:
    def __init__(self, options: Options) -> None:
        self.options, self.team, self.out = options, join(), options.out
        self.suffix = self.out.suffix.lower() if self.out else None
        if self.out and self.team.leads:
            self._check_out()
        stream = examples(options)
        first = list(islice(stream, 2))
        self.single, self.examples = len(first) == 1, chain(first, stream)
        if not self.single and (options.summary is not None or self.suffix in FIGURES):
            raise InputError("--summary and figures are for one article; add --limit 1, or name a file that holds one")
        self.model: Summarizer = open_model(options)
        self.keywords = writing(options) | {name: vars(options)[name] for name in ("method", "beside", "cut_attention")}

    def run(self, work: Callable[..., list[Any]], view: Callable[[Any], str], **keywords: Any) -> list[Table]:
        """`work` is called like `explain`. Returns the overview of a corpus's validations."""
        keywords |= self.keywords | {"summary": None if self.options.summary is None else [self.options.summary]}
        journal, key = self._journal(keywords)

        def results(chunk: list[Example]) -> list[tuple[str, Result]]:
            done = work(self.model, [example.article for example in chunk], **keywords)
            return [(key(example), _named(result, example.id)) for example, result in zip(chunk, done, strict=True)]

        finished = self._resume(journal, key) if journal else 0
        at_once = _ARTICLES_A_THREAD * self.model.ops.threads()
        fresh = self.team.map_in_order(results, self.examples, min(self.team.everyone(at_once)))
        kept: list[Result] = []

        def lines() -> Iterator[dict[str, Any]]:
            for line in islice(journal.lines(), finished) if journal and self.team.leads else ():
                yield self._shown(self._figures(line), None)
            for its_key, result in progress(fresh, self.options.limit and self.options.limit - finished):
                if self.team.leads:
                    figures = result.figures()
                    if journal:
                        journal.add(its_key, figures if journal.path == self.out else {"result": to_plain(result)})
                    elif self.single:
                        kept.append(result)
                    yield self._shown(figures, lambda result=result: view(result))

        tables = overview(line for line in lines() if "verdict" in line and not self.single)
        if self.out and self.team.leads:
            self._write(kept or (from_plain(line["result"]) for line in journal.lines()), tables)  # type: ignore[union-attr]
            if journal and journal.path != self.out:
                journal.path.unlink()
        return tables

    def _check_out(self) -> None:
        if self.suffix not in _SUFFIXES:
            raise InputError(f"cannot tell what to write to {self.out}; end its name in {', '.join(_SUFFIXES)}")
        check_writable(self.out)
        if self.out.exists() and self.options.input and Path(self.options.input).resolve() == self.out.resolve():
            raise InputError(f"{self.out} is the input; change --out")
        if self.suffix == ".h5" and self.out.exists() and not self.options.overwrite:
            try:
                with reading_hdf5(self.out, KIND, VERSION):  # a model has the same suffix
                    pass
            except InputError as error:
                raise InputError(f"{error}. Replace it with --overwrite, or change --out") from error

    def _journal(self, keywords: dict[str, Any]) -> tuple[Journal | None, Callable[[Example], str]]:
        if not self.out or (self.single and self.suffix != ".jsonl"):
            return None, lambda example: ""
        weights = map(self.model.ops.to_host, self.model.network.parameters().values())
        settings = digest(keywords, asdict(self.model.config), self.model.words, *weights)
        path = self.out if self.suffix == ".jsonl" else self.out.with_name(f"{self.out.name}.unfinished.jsonl")
        return Journal(path), lambda example: digest(settings, example.id, example.article)

    def _resume(self, journal: Journal, key: Callable[[Example], str]) -> int:
        """Passes over the articles whose results the journal has, and returns their number."""
        mine = [line["key"] for line in journal.lines()] if self.team.leads and not self.options.overwrite else []
        keys = self.team.everyone(mine)[0]
        for found in keys:
            example = next(self.examples, None)
            journal.check(key(example) if example else "", found)
        if self.team.leads:
            journal.keep(len(keys))
            if keys:
                say(f"Going on after the {len(keys):,} results in {journal.path}.")
        return len(keys)

    def _figures(self, line: dict[str, Any]) -> dict[str, Any]:
        line.pop("key")
        return from_plain(line["result"]).figures() if "result" in line else line

    def _shown(self, figures: dict[str, Any], view: Callable[[], str] | None) -> dict[str, Any]:
        if self.options.json:
            show_json(figures)
        elif view:
            show(view())
        return figures

    def _write(self, results: Iterable[Result], tables: list[Table]) -> None:
        if self.suffix == ".html":
            from minilrp.report.page import write_page

            write_page(self.out, results, tables)
        elif self.suffix == ".h5":
            save_results(self.out, results)
        elif self.suffix in FIGURES:
            from minilrp.report.figures import write_figure

            write_figure(self.out, next(iter(results)))
        say(f"Wrote {self.out}")


def _named(result: Result, name: str) -> Result:
    if isinstance(result, Validation):
        return replace(result, explanation=replace(result.explanation, id=name))
    return replace(result, id=name)
