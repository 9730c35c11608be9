"""How a model is trained, and each preset's way."""

import math
from dataclasses import dataclass

from minilrp.errors import InputError, check_range

OPTIMIZERS = ("adagrad", "adam")
DEFAULT_RATES = {"adagrad": 0.15, "adam": 0.002}


@dataclass(frozen=True)
class Recipe:
    optimizer: str = "adagrad"
    rate: float = DEFAULT_RATES["adagrad"]
    half_life: float = 0  # steps in which the rate halves; 0 keeps it constant
    weight_decay: float = 0  # Adam only, decoupled
    clip: float = 2.0  # the largest norm of the whole gradient
    batch_size: int = 16
    seed: int = 0
    checkpoint_every: int = 500  # steps
    # Training stops at the first limit. Steps and epochs count from the very start, minutes from this start.
    steps: int | None = None
    epochs: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        if self.optimizer not in OPTIMIZERS:
            raise InputError(f"unknown optimizer {self.optimizer!r}; choose from {', '.join(OPTIMIZERS)}")
        for name, least in (("batch_size", 1), ("seed", 0), ("checkpoint_every", 1), ("steps", 0), ("epochs", 0)):
            if getattr(self, name) is not None:
                check_range(name, getattr(self, name), least, 2**63 - 1)
        for name in ("rate", "clip", "minutes", "half_life", "weight_decay"):
            value, may_be_zero = getattr(self, name), name in ("half_life", "weight_decay")
            if value is not None and not (math.isfinite(value) and (value > 0 or (may_be_zero and value == 0))):
                raise InputError(f"{name} must be a positive number, not {value!r}")

    def rate_at(self, step: int) -> float:
        """It depends on the step alone, so a run that is stopped and extended equals an unbroken one."""
        return self.rate * 0.5 ** (step / self.half_life) if self.half_life else self.rate


FINE_TUNING_RATE = 0.25  # of the preset's, which is for random weights
RECIPES = {
    "paper": Recipe(epochs=60),
    "pointer": Recipe(epochs=13),
    "small": Recipe("adam", 0.004, half_life=4000, weight_decay=0.03, batch_size=32, epochs=8),
    "tiny": Recipe("adam", 0.01, half_life=1500, weight_decay=0.03, batch_size=32, steps=2000),
}
