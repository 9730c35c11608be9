"""Adagrad and Adam, with the gradient's norm clipped.

`Adam` and `Adagrad` train any layers. `Optimizer` is what they share with the summarizer's training, which can resume.
"""

import math
import sys
from collections.abc import Sequence

from minilrp.engine.backend import Array, backend_of, to_host
from minilrp.engine.layer import Gradients, Layer
from minilrp.errors import InputError, NonFiniteError
from minilrp.layers import Sequential

from .recipe import Recipe

ADAGRAD_START = 0.1
BETA1, BETA2, EPSILON = 0.9, 0.999, 1e-8


class Optimizer:
    """Changes `parameters` in place. `state` has an array "name.kind" for each parameter and kind of state."""

    def __init__(self, parameters: dict[str, Array], recipe: Recipe, saved: dict[str, Array] | None = None) -> None:
        self.parameters, self.recipe, self.state = parameters, recipe, {}
        starts = {"squares": ADAGRAD_START} if recipe.optimizer == "adagrad" else {"mean": 0.0, "squares": 0.0}
        for name, weight in parameters.items():
            xp = backend_of(weight).xp
            for kind, start in starts.items():
                key = f"{name}.{kind}"
                self.state[key] = xp.asarray(saved[key]) if saved and key in saved else xp.full_like(weight, start)

    def step(self, gradients: dict[str, Array], done: int) -> float:
        """The update after `done` earlier ones. Returns the gradient's norm; if that is not finite, nothing changes."""
        recipe, ops = self.recipe, backend_of(next(iter(self.parameters.values())))
        norm = math.sqrt(to_host(sum(ops.sum_of_squares(gradient) for gradient in gradients.values())))
        if not math.isfinite(norm):
            return norm
        clip, rate = recipe.clip / max(norm, recipe.clip), recipe.rate_at(done)
        # Adam's corrections for its zero start, moved into the rate and epsilon.
        root = math.sqrt(1 - BETA2 ** (done + 1))
        adam = rate * root / (1 - BETA1 ** (done + 1)), BETA1, BETA2, EPSILON * root
        for name, weight in self.parameters.items():
            squares = self.state[f"{name}.squares"]
            if recipe.optimizer == "adagrad":
                ops.adagrad(weight, gradients[name], squares, clip, rate)
            else:
                shrink = 1 - rate * recipe.weight_decay * (weight.ndim > 1)
                ops.adam(weight, gradients[name], self.state[f"{name}.mean"], squares, clip, *adam, shrink)
        return norm


class _LayerOptimizer:
    def __init__(
        self, model: Layer | Sequence[Layer], kind: str, rate: float, clip: float | None, decay: float
    ) -> None:
        parameters = Sequential("model", [model] if isinstance(model, Layer) else model).parameters()
        if not parameters:
            raise InputError("these layers have no parameters to train")
        recipe = Recipe(kind, rate, weight_decay=decay, clip=sys.float_info.max if clip is None else clip)
        self._optimizer, self._steps = Optimizer(parameters, recipe), 0

    def step(self, gradients: Gradients) -> float:
        """Changes the layers' arrays in place. Returns the gradient's norm before clipping."""
        parameters = self._optimizer.parameters
        if not any(array in gradients for array in parameters.values()):
            raise InputError("no parameter of this optimizer has a gradient; call tape.backward(seeds, gradients)")
        norm = self._optimizer.step({name: gradients[array] for name, array in parameters.items()}, self._steps)
        if not math.isfinite(norm):
            raise NonFiniteError("the gradient is not finite, so the weights were left as they are")
        self._steps += 1
        return norm


class Adam(_LayerOptimizer):
    """Trains a layer, or a list of them. `clip` is the largest norm of the whole gradient.

    The weight decay is decoupled, as in AdamW, and spares vectors such as biases.
    """

    def __init__(
        self, model: Layer | Sequence[Layer], rate: float = 1e-3, *, weight_decay: float = 0, clip: float | None = None
    ) -> None:
        super().__init__(model, "adam", rate, clip, weight_decay)


class Adagrad(_LayerOptimizer):
    """Trains a layer, or a list of them. The sums of squares start at 0.1."""

    def __init__(self, model: Layer | Sequence[Layer], rate: float = 0.15, *, clip: float | None = None) -> None:
        super().__init__(model, "adagrad", rate, clip, 0)
