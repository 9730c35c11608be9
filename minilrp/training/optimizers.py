"""Adagrad and Adam, with the gradient's norm clipped."""

import math

from minilrp.engine.backend import Array, backend_of, to_host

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
