"""For tests that run the command line."""

import json
import sys
from pathlib import Path

from minilrp.text.planted import generate

ROOT = Path(__file__).parent.parent
TRAIN = [sys.executable, ROOT / "train.py"]
MINILRP = [sys.executable, "-m", "minilrp"]
SMALL_RUN = ["--preset", "small", "--embedding", "8", "--hidden", "8", "--batch-size", "7", "--device", "cpu"]


def write_corpus(folder, count=45):
    path = folder / f"corpus-{count}.jsonl"
    rows = ({"id": e.id, "article": e.article, "summary": e.summary} for e in generate(count, seed=3))
    path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
    return path


def contents(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}
