"""Whole commands, from start to exit, as a user meets them."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path
from typing import Any

import minilrp
from minilrp.text.sample import SAMPLE

from .measuring import peak_bytes


def run(*arguments: Any, **environment: str) -> tuple[float, float]:
    """Seconds, and peak bytes."""
    command, began = [sys.executable, "-m", "minilrp", *map(str, arguments)], time.perf_counter()
    process = subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=os.environ | environment
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - began, peak_bytes(usage)


def typical(*arguments: Any) -> tuple[float, float]:
    seconds, peaks = zip(*[run(*arguments) for _ in range(6)][1:], strict=True)
    return statistics.median(seconds), max(peaks)


def write(path: Path, rows: Iterator[tuple[str, str]]) -> Path:
    with path.open("w") as file:
        file.writelines(json.dumps({"article": article, "summary": summary}) + "\n" for article, summary in rows)
    return path


def rows(device: str, data: str | None) -> Iterator[tuple[str, float, float]]:
    on_device, sample = ("--device", device), SAMPLE.read_text()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        articles = (example.article for example in minilrp.read(data)) if data else [sample * 2]
        corpus = write(folder / "corpus.jsonl", ((article, "") for article in islice(cycle(articles), 2000)))
        yield "`minilrp --help`", typical("--help")[0], 0  # a child's peak starts from its parent's, which is larger
        page = "explain", corpus, "--limit", 1, "--out", folder / "page.html", *on_device
        yield "`explain` one article and write its page", *typical(*page)
        yield "The same on the first run, which compiles", *run(*page, NUMBA_CACHE_DIR=str(folder / "kernels"))
        for count in (200, 2000):
            yield (
                f"`explain` {count:,} articles to HDF5",
                *run("explain", corpus, "--limit", count, "--out", folder / "e.h5", *on_device),
            )
        seconds, peak = run("validate", corpus, "--limit", 100, *on_device)
        yield "`validate` 100 articles, per article", seconds / 100, peak

        # Distinct words fill the vocabulary; two runs of different length leave out starting and saving.
        words = map("w{}".format, cycle(range(50_000)))
        pairs = ((" ".join(islice(words, 400)), " ".join(islice(words, 100))) for _ in range(505))
        train = (
            "train",
            write(folder / "train.jsonl", pairs),
            "--preset",
            "paper",
            "--out",
            folder / "m.h5",
            "--overwrite",
        )
        _, (short, _), (long, peak) = (run(*train, *on_device, "--steps", n, MINILRP_CACHE=name) for n in (1, 2, 22))
        yield "`train.py --preset paper`, per step", (long - short) / 20, peak
