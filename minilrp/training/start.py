"""From a user's options to a run that is ready for its first step, new or resumed."""

import inspect
import logging
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from minilrp.errors import InputError
from minilrp.models.lstm.checkpoint import Checkpoint, read_checkpoint
from minilrp.models.lstm.config import PRESETS, Config
from minilrp.models.lstm.model import Summarizer
from minilrp.storage import check_writable
from minilrp.text.readers import read, read_vocabulary
from minilrp.text.vocabulary import Vocabulary

from .data import Subset, load_data
from .optimizers import Optimizer
from .recipe import DEFAULT_RATES, RECIPES, Recipe

_LIMITS = ("steps", "epochs", "minutes")
_FIXED_ON_RESUME = ("vocabulary", "embedding", "hidden", "pointer", "optimizer")


@dataclass
class Position:
    """Where a run stands. With the weights and the optimizer's state, it is all that resuming needs."""

    preset: str
    generated: bool  # whether it trains on the generated corpus
    step: int = 0
    updates: int = 0  # the steps that changed the weights
    epoch: int = 0
    batch: int = 0  # of this epoch
    order: str = ""  # what decides the batches
    best_loss: float | None = None
    judged_by: str = ""  # what the validation loss depends on


@dataclass
class Run:
    model: Summarizer
    recipe: Recipe
    optimizer: Optimizer
    position: Position
    training: Subset
    validation: Subset


@dataclass(frozen=True)
class Files:
    latest: Path  # resumable

    @property
    def best(self) -> Path:
        return self.latest.with_suffix(f".best{self.latest.suffix}")

    @property
    def metrics(self) -> Path:
        return self.latest.with_suffix(".metrics.jsonl")

    def check(self, may_exist: bool) -> None:
        check_writable(self.latest)
        for path in (self.latest, self.best, self.metrics):
            check_writable(path)
            if path.exists() and path != self.metrics and not may_exist:
                raise InputError(f"{path} exists; go on with --resume, replace it with --overwrite, or change --out")


def start(
    data: Any, validation: Any, preset: str | None, resume_from: Path | None, device: str, options: dict[str, Any]
) -> Run:
    """`options` holds fields of Config and Recipe, `vocabulary_file`, and options for reading the data."""
    options = {name: value for name, value in options.items() if value is not None}
    saved = None if resume_from is None else read_checkpoint(resume_from, with_optimizer=True)
    if saved is None:
        position = Position(preset or ("tiny" if data is None else "small"), generated=data is None)
        if position.preset not in PRESETS:
            raise InputError(f"unknown preset {preset!r}; choose from {', '.join(PRESETS)}")
        config, recipe = PRESETS[position.preset], RECIPES[position.preset]
    else:
        config, recipe, position = _resumed(saved, data, preset, options)
    if options.get("optimizer", recipe.optimizer) != recipe.optimizer:
        recipe = replace(recipe, rate=DEFAULT_RATES.get(options["optimizer"], recipe.rate))
    if any(limit in options for limit in _LIMITS):
        recipe = replace(recipe, steps=None, epochs=None, minutes=None)
    config, recipe = _with_options(config, options), _with_options(recipe, options)

    vocabulary_file = options.pop("vocabulary_file", None)
    if unknown := options.keys() - {"progress", *inspect.signature(read).parameters}:
        raise InputError(f"training has no option {', '.join(sorted(unknown))}")
    vocabulary = (
        Vocabulary(saved.words) if saved else vocabulary_file and read_vocabulary(vocabulary_file, config.vocabulary)
    )
    training, held_out = load_data(data, validation, vocabulary or config.vocabulary, config, **options)
    if saved is None:
        model = Summarizer.random(config, training.corpus.vocabulary, recipe.seed)
    else:
        model = Summarizer.from_arrays(saved.weights, saved.words, config)
        if config.coverage:
            model = replace(model, network=model.network.with_coverage(), config=config)
    model = model.to(device)

    order = f"{training.corpus.fingerprint} {len(training.indices)} {recipe.batch_size} {recipe.seed}"
    if position.batch and position.order != order:
        logging.getLogger("minilrp").warning("The data, batch size or seed has changed, so the epoch starts afresh.")
        position.batch = 0
    judged_by = f"{held_out.corpus.fingerprint} {len(held_out.indices)} {config.coverage} {config.pad_with_unknown}"
    if position.judged_by != judged_by:
        position.best_loss = None
    position.order, position.judged_by, position.generated = order, judged_by, data is None
    optimizer = Optimizer(model.network.parameters(), recipe, saved.optimizer if saved else None)
    return Run(model, recipe, optimizer, position, training, held_out)


def _with_options(settings: Any, options: dict[str, Any]) -> Any:
    return replace(
        settings, **{field.name: options.pop(field.name) for field in fields(settings) if field.name in options}
    )


def _resumed(
    saved: Checkpoint, data: Any, preset: str | None, options: dict[str, Any]
) -> tuple[Config, Recipe, Position]:
    if saved.training is None:
        raise InputError("this checkpoint holds weights only; resume from the one that --out named")
    recipe, position = Recipe(**saved.training["recipe"]), Position(**saved.training["position"])
    if data is None and not position.generated:
        raise InputError("name the data again to resume: the checkpoint does not hold it")
    before = vars(saved.config) | vars(recipe) | {"preset": position.preset}
    for name, value in {**options, "preset": preset or position.preset}.items():
        if (name in (*_FIXED_ON_RESUME, "preset") or (name == "coverage" and not value)) and value != before[name]:
            raise InputError(f"{name} cannot change from {before[name]} to {value} when a run resumes")
    return saved.config, recipe, position
