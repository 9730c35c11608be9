"""The files of a training run."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from minilrp.errors import InputError
from minilrp.storage import PathLike, claiming, has_content, write_whole


class Files(NamedTuple):
    latest: Path  # resumable
    best: Path
    metrics: Path

    @classmethod
    def named(cls, out: PathLike) -> Self:
        latest = Path(out)
        if latest.is_dir():
            raise InputError(f"cannot write {out}: it is a folder")
        return cls(latest, latest.with_suffix(f".best{latest.suffix}"), latest.with_suffix(".metrics.jsonl"))

    @contextmanager
    def claimed(self, inputs: Iterable[PathLike], resume: bool, overwrite: bool) -> Iterator[None]:
        """Keeps other runs from the files, and refuses those that must not be replaced. It changes none."""
        with claiming(self, inputs):
            for path in (self.latest, self.best):
                if path.exists() and not (resume or overwrite):
                    raise InputError(
                        f"{path} exists; go on with --resume, replace it with --overwrite, or change --out"
                    )
            if has_content(self.metrics) and not (overwrite and not resume) and not self._metrics_are_own():
                raise InputError(f"{self.metrics} exists and is not a training log; move it away, or change --out")
            yield

    def _metrics_are_own(self) -> bool:
        with self.metrics.open("rb") as file:
            return bool(re.match(rb'\{"step": \d+, "epoch": \d+, "', file.read(64)))

    def cut_metrics(self, step: int) -> None:
        """Drops what a killed run logged after its last checkpoint."""
        lines = self.metrics.read_bytes().split(b"\n")[:-1] if step and self.metrics.exists() else []
        write_whole(self.metrics, b"".join(line + b"\n" for line in lines if json.loads(line)["step"] <= step))
