"""Choose the reader for a source, and count the records that it skips."""

import gzip
import json
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

from minilrp.errors import InputError
from minilrp.text.readers.example import Example


class Reader(Iterator[Example]):
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        self.name, self.files, self.skipped = str(path), [path], 0
        self._examples = self._read(path)

    def __next__(self) -> Example:
        while not (example := next(self._examples)).article.strip():
            self.skipped += 1
        return example

    def _read(self, path: Path) -> Iterator[Example]:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            if ".jsonl" not in path.suffixes:
                yield Example(path.stem, file.read(), None)
                return
            for number, line in enumerate(file, 1):
                try:
                    row = json.loads(line)
                    yield Example(str(row.get("id", number)), row["article"], row.get("highlights", row.get("summary")))
                except (ValueError, KeyError) as error:
                    raise InputError(f"{path}, line {number}: not a JSON object with an article") from error


def read(source: str | PathLike[str], **options: str | None) -> Reader:
    return Reader(Path(source))
