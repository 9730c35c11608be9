"""The LSTM's recurrence, forwards and backwards, over any stretch of time.

Axes: m maps, b batch, t time, h hidden units, r state (the h outputs, then whatever is fed back with them).
Gates come in the order i, f, g, o. Index t of `state` and `cell` is what step t reads, t + 1 what it writes.
A step that `mask` [b, t] leaves out hands h and c on unchanged.
"""

import numpy as np

from .functions import any_nonzero, sigmoid, tanh
from .jit import In3, In4, Mask, Out2, Out3, Out4, helper, kernel, row
from .memory import empty
from .pool import spread_articles
from .products import Packed, multiply_panels

Array = np.ndarray


def lstm_forward(z: Array, state: Array, cell: Array, weight: Packed, mask: Array, steps: range) -> None:
    """Adds state @ weight [r, 4h] to the projected inputs z [b, t, 4h]; fills state [b, t + 1, r] and cell."""

    def run(b: slice, _: slice) -> None:
        _forward(z[b], state[b], cell[b], weight.panels, mask[b], steps.start, steps.stop)

    spread_articles(run, len(z), len(z), len(z) * len(steps) * z.shape[2])


@kernel
def _forward(z: Out3, state: Out3, cell: Out3, panels: In3, mask: Mask, start: int, stop: int) -> None:
    for t in range(start, stop):
        multiply_panels(state[:, t], panels, z[:, t], z[:, t, :0], z[:, t])
        for b in range(len(z)):
            before, after, output = row(cell[b, t]), row(cell[b, t + 1]), row(state[b, t + 1])
            if mask[b, t]:
                _update(row(z[b, t]), before, after, output)
            else:
                for j in range(len(before)):
                    after[j], output[j] = before[j], state[b, t, j]


@helper
def _update(z: Array, before: Array, after: Array, output: Array) -> None:
    n = len(before)
    z_i, z_f, z_g, z_o = z[:n], z[n:], z[2 * n :], z[3 * n :]
    for j in range(n):
        after[j] = sigmoid(z_f[j]) * before[j] + sigmoid(z_i[j]) * tanh(z_g[j])
    for j in range(n):
        output[j] = sigmoid(z_o[j]) * tanh(after[j])


def lstm_backward(
    z: Array, cell: Array, weight: Packed, mask: Array, steps: range, d_z: Array, d_state: Array, d_cell: Array
) -> None:
    """Fills d_z [b, t, 4h], adds d_z @ weight [4h, r] to d_state [b, t + 1, r] and carries d_cell [b, h] back."""

    def run(b: slice, _: slice) -> None:
        _backward(z[b], cell[b], weight.panels, mask[b], steps.start, steps.stop, d_z[b], d_state[b], d_cell[b])

    spread_articles(run, len(z), len(z), len(z) * len(steps) * z.shape[2])


@kernel
def _backward(
    z: In3, cell: In3, panels: In3, mask: Mask, start: int, stop: int, d_z: Out3, d_state: Out3, d_cell: Out2
) -> None:
    for t in range(stop - 1, start - 1, -1):
        for b in range(len(z)):
            d_output = row(d_state[b, t + 1])
            if mask[b, t]:
                _update_back(
                    row(z[b, t]), row(cell[b, t]), row(cell[b, t + 1]), d_output, row(d_cell[b]), row(d_z[b, t])
                )
            else:
                row(d_z[b, t])[:] = 0
                for j in range(cell.shape[2]):
                    d_state[b, t, j] += d_output[j]
        multiply_panels(d_z[:, t], panels, d_state[:, t], d_z[:, t, :0], d_state[:, t])


@helper
def _update_back(z: Array, before: Array, after: Array, d_output: Array, d_cell: Array, d_z: Array) -> None:
    n, one = len(before), z.dtype.type(1)
    z_i, z_f, z_g, z_o = z[:n], z[n:], z[2 * n :], z[3 * n :]
    d_i, d_f, d_g, d_o = d_z[:n], d_z[n:], d_z[2 * n :], d_z[3 * n :]
    # Three short loops: with more arrays in one, the compiler gives up checking that they do not overlap.
    for j in range(n):
        o, shown = sigmoid(z_o[j]), tanh(after[j])
        d_o[j] = d_output[j] * shown * o * (one - o)
        d_cell[j] += d_output[j] * o * (one - shown * shown)
    for j in range(n):
        i, g = sigmoid(z_i[j]), tanh(z_g[j])
        d_i[j] = d_cell[j] * g * i * (one - i)
        d_g[j] = d_cell[j] * i * (one - g * g)
    for j in range(n):
        f = sigmoid(z_f[j])
        d_f[j] = d_cell[j] * before[j] * f * (one - f)
        d_cell[j] *= f


def lstm_relevance(
    arriving: Array,
    through: Array,
    keep: Array,
    factors: Array,
    inputs: Array,
    weight: Packed,
    mask: Array,
    steps: range,
    r_state: Array,
    r_cell: Array,
    r_units: Array,
) -> None:
    """Carries r_state [m, b, r] and r_cell [m, b, h] back through the steps, and fills r_units [m, b, t, k].

        r_h = arriving[t] + r_state[:h]          r_c = r_cell + through[t] * r_h
        r_units[t] = r_c if k = h, else [r_c; r_c; r_c; r_h]; zero at a masked step
        r_cell = keep[t] * r_c                   r_state = sum_p inputs[p, t] * ((r_units[t] * factors[p, t]) @ W_p)

    arriving is [m, b, t, h or more]; through and keep [b, t, h]; factors [p, b, t, k] and inputs [p, b, t, r] for the
    rule's p terms; `weight` holds their matrices W_p [k, r] one under the other.
    """
    scaled = empty((len(r_state), factors.shape[3]), r_state.dtype)
    _relevance(
        arriving, through, keep, factors, inputs, weight.panels, mask, steps.start, steps.stop,
        r_state, r_cell, r_units, scaled,
    )  # fmt: skip


@kernel
def _relevance(
    arriving: In4,
    through: In3,
    keep: In3,
    factors: In4,
    inputs: In4,
    panels: In3,
    mask: Mask,
    start: int,
    stop: int,
    r_state: Out3,
    r_cell: Out3,
    r_units: Out4,
    scaled: Out2,
) -> None:
    maps, n, k = len(r_state), r_cell.shape[2], r_units.shape[3]
    for b in range(len(mask)):
        for t in range(stop - 1, start - 1, -1):
            first = maps  # the maps of earlier words have not begun yet, and need no product
            for m in range(maps):
                r_h, r_c, units = row(r_state[m, b]), row(r_cell[m, b]), row(r_units[m, b, t])
                new = row(arriving[m, b, t])
                if not mask[b, t]:
                    for j in range(n):
                        r_h[j] += new[j]
                    r_h[n:] = 0
                    units[:] = 0
                    continue
                _cross_cell(new, row(through[b, t]), row(keep[b, t]), r_h, r_c, units)
                if first == maps:
                    if any_nonzero(units):
                        first = m
                    else:
                        r_h[:] = 0
            for p in range(len(factors)):
                factor = row(factors[p, b, t])
                for m in range(first, maps):
                    units, target = row(r_units[m, b, t]), row(scaled[m])
                    for j in range(k):
                        target[j] = units[j] * factor[j]
                out = r_state[first:, b]
                multiply_panels(
                    scaled[first:], panels[:, p * k :], out if p else out[:, :0], inputs[p, b, t : t + 1], out
                )


@helper
def _cross_cell(new: Array, through: Array, keep: Array, r_h: Array, r_c: Array, units: Array) -> None:
    n = len(r_c)
    for j in range(n):
        units[j] = r_c[j] + through[j] * (r_h[j] + new[j])
        r_c[j] = keep[j] * units[j]
    if len(units) > n:
        for j in range(n):
            units[n + j], units[2 * n + j], units[3 * n + j] = units[j], units[j], r_h[j] + new[j]
