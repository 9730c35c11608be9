"""The training loop."""

import json
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from minilrp.errors import MinilrpError, NonFiniteError
from minilrp.models.lstm.checkpoint import write_checkpoint
from minilrp.models.lstm.model import Summarizer
from minilrp.storage import PathLike, write_whole

from .start import Files, Run, start
from .step import count_words, loss_and_gradients
from .team import Team, join

_MOST_FAILURES_IN_A_ROW = 10
_SECONDS_BETWEEN_CHECKPOINTS = 600
log = logging.getLogger("minilrp")


class Stopped(KeyboardInterrupt):
    """Training was asked to stop by a signal, and has saved its state."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.number = number


def train(
    data: Any = None,
    out: PathLike = "model.h5",
    *,
    preset: str | None = None,
    validation: Any = None,
    resume: bool = False,
    overwrite: bool = False,
    device: str = "auto",
    progress: bool = True,
    **options: Any,
) -> Summarizer:
    """Trains on a file, a list of Examples or "cnn_dailymail"; by default, on the generated corpus.

    `options` override fields of the preset's Config and Recipe, or go to `read`. Returns the latest model.
    """
    team, files = join(), Files(Path(out))
    if team.leads:
        files.check(may_exist=resume or overwrite)
    device, hidden = team.device(device), not (progress and team.leads)
    with tqdm(desc="Tokenizing", unit=" articles", disable=hidden or None, delay=1, leave=False) as bar:
        run = start(
            data, validation, preset, files.latest if resume else None, device, options | {"progress": bar.update}
        )
    log.info(
        f"Training {run.model.parameter_count:,} parameters on {len(run.training.indices):,} articles "
        f"({len(run.validation.indices):,} to validate, {run.training.corpus.skipped:,} empty ones skipped)."
    )
    with _noting_signals() as signals:
        _Loop(run, files, team, signals).go(hidden)
    return run.model


class _Loop:
    def __init__(self, run: Run, files: Files, team: Team, signals: list[int]) -> None:
        self.run, self.files, self.team, self.signals = run, files, team, signals
        self.began = self.saved_at = time.monotonic()
        self.failures, self.is_new = 0, run.position.step == 0
        if team.leads:
            _cut_log(files.metrics, run.position.step)

    def go(self, hidden: bool) -> None:
        recipe, position = self.run.recipe, self.run.position
        an_epoch = -(-len(self.run.training.indices) // recipe.batch_size)
        epochs_left = math.inf if recipe.epochs is None else recipe.epochs - position.epoch
        last = min(
            math.inf if recipe.steps is None else recipe.steps, position.step + epochs_left * an_epoch - position.batch
        )
        stop, judged = 0, False
        with tqdm(total=last, initial=position.step, unit=" steps", disable=hidden or None, smoothing=0.05) as bar:
            for indices in self._batches(last):
                bar.set_postfix_str(f"epoch {position.epoch + 1}, loss {self._step(indices):.3f}", refresh=False)
                bar.update()
                now = time.monotonic()
                late = now - self.began > 60 * (recipe.minutes or math.inf)
                due = now - self.saved_at > _SECONDS_BETWEEN_CHECKPOINTS
                # Clocks and signals differ from rank to rank, so the ranks decide together.
                stop, late, due = np.max(self.team.everyone((max(self.signals, default=0), late, due)), 0)
                judged = not stop and position.step % recipe.checkpoint_every == 0
                if judged or (due and not stop):
                    self._save(validate=judged)
                if stop or late:
                    break
        if not judged:
            self._save(validate=not stop)
        if stop:
            raise Stopped(
                f"Stopped after step {position.step:,} and saved {self.files.latest}; go on with --resume.", int(stop)
            )

    def _batches(self, last: float) -> Iterator[np.ndarray]:
        recipe, position = self.run.recipe, self.run.position
        while position.step < last:
            batches = self.run.training.batches(recipe.batch_size, recipe.seed, position.epoch)
            for indices in batches[position.batch :][: int(min(last - position.step, len(batches)))]:
                position.step += 1
                ended, position.batch = divmod(position.batch + 1, len(batches))
                position.epoch += ended
                yield indices

    def _step(self, indices: np.ndarray) -> float:
        run, team, began = self.run, self.team, time.monotonic()
        pairs = run.training.pairs(indices)
        loss, gradients = loss_and_gradients(run.model, pairs[team.rank :: team.size], count_words(pairs))
        team.sum_arrays(list(gradients.values()))
        total, cross_entropy = team.sum_numbers(*loss)
        norm = run.optimizer.step(gradients, run.position.updates) if math.isfinite(total) else math.nan
        if math.isfinite(norm):
            run.position.updates, self.failures = run.position.updates + 1, 0
            self._record(loss=total, cross_entropy=cross_entropy, gradient_norm=norm, seconds=time.monotonic() - began)
            return total
        self.failures += 1
        self._record(skipped=True)
        log.warning("Step %d was skipped: its loss or gradient is not finite.", run.position.step)
        if self.failures >= _MOST_FAILURES_IN_A_ROW:
            raise NonFiniteError(f"{self.failures} steps in a row were not finite; try a lower --rate")
        return total

    def _save(self, validate: bool) -> None:
        run, position = self.run, self.run.position
        if validate and len(run.validation.indices):
            loss = self._validation_loss()
            if not math.isfinite(loss):
                raise NonFiniteError("the validation loss is not finite, so nothing was saved; try a lower --rate")
            self._record(validation_loss=loss)
            log.info("Step %d: validation loss %.4f", position.step, loss)
            if position.best_loss is None or loss < position.best_loss:
                position.best_loss = loss
                if self.team.leads:
                    run.model.save(self.files.best)
        if self.team.leads:
            state = {"recipe": asdict(run.recipe), "position": asdict(position)}
            write_checkpoint(
                self.files.latest, run.model.checkpoint()._replace(training=state, optimizer=run.optimizer.state)
            )
            if self.is_new and position.best_loss is None:
                self.files.best.unlink(missing_ok=True)  # it is that of the run which this one overwrites
        self.saved_at = time.monotonic()

    def _validation_loss(self) -> float:
        """The mean cross-entropy a word."""
        held_out, team = self.run.validation, self.team
        pairs = held_out.pairs(held_out.indices[team.rank :: team.size])
        scores = self.run.model.log_probabilities([pair[0] for pair in pairs], [pair[1] for pair in pairs])
        total, words = team.sum_numbers(-sum(score.sum(dtype=np.float64) for score in scores), count_words(pairs))
        return total / words

    def _record(self, **figures: Any) -> None:
        if self.team.leads:
            line = {"step": self.run.position.step, "epoch": self.run.position.epoch} | figures
            try:
                with self.files.metrics.open("a") as file:
                    print(json.dumps(line), file=file)
            except OSError as error:
                raise MinilrpError(f"cannot write {self.files.metrics}: {error.strerror}") from error


def _cut_log(path: Path, step: int) -> None:
    """Drops what a killed run logged after its last checkpoint."""
    lines = path.read_bytes().split(b"\n")[:-1] if step and path.exists() else []
    write_whole(path, b"".join(line + b"\n" for line in lines if json.loads(line)["step"] <= step))


@contextmanager
def _noting_signals() -> Iterator[list[int]]:
    """Ctrl-C and SIGTERM wait for the end of the step, so that what is saved is never half updated."""
    noted: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, lambda number, frame: noted.append(number)) for number in numbers}
    try:
        yield noted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
