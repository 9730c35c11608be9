"""The file that --out names."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from minilrp.errors import InputError
from minilrp.report import FIGURE_SUFFIXES
from minilrp.results import KIND, VERSION, Result, save_results
from minilrp.storage import check_writable, reading_hdf5
from minilrp.validation.statistics import Table

STREAMED = ".jsonl"
SUFFIXES = (".html", ".h5", STREAMED, *FIGURE_SUFFIXES)


def suffix(path: Path | None) -> str | None:
    return path.suffix.lower() if path else None


def check_output(path: Path, source: str | None, suffixes: Sequence[str] = SUFFIXES, overwrite: bool = False) -> None:
    """Before the work starts."""
    if suffix(path) not in suffixes:
        raise InputError(f"cannot tell what to write to {path}; end its name in {', '.join(suffixes)}")
    check_writable(path)
    if source and Path(source).resolve() == path.resolve():
        raise InputError(f"{path} is the input; change --out")
    if suffix(path) == ".h5" and path.exists() and not overwrite:  # a model has the same suffix
        try:
            with reading_hdf5(path, KIND, VERSION):
                pass
        except InputError as error:
            raise InputError(f"{error}. Replace it with --overwrite, or change --out") from error


def write_output(path: Path, results: Iterable[Result], tables: Sequence[Table]) -> None:
    if suffix(path) == ".h5":
        save_results(path, results)
    elif suffix(path) == ".html":
        from minilrp.report.page import write_page

        write_page(path, results, tables)
    else:
        from minilrp.report.figures import write_figure

        write_figure(path, next(iter(results)))
