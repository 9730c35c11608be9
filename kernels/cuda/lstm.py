"""The LSTM's recurrence: any stretch of time is one launch. The CPU back end states the contracts."""

from ..records import Array
from .launcher import Kernel, blocks_for, require
from .products import Packed

_forward, _backward, _relevance = (Kernel("lstm.cu", f"Lstm{name}") for name in ("Forward", "Backward", "Relevance"))


def lstm_forward(z: Array, state: Array, cell: Array, weight: Packed, mask: Array, steps: range) -> None:
    blocks = _blocks(steps, mask, state, cell, blocks_for(len(z), 8) * blocks_for(cell.shape[-1], 8))
    _forward(blocks, z, state, cell, weight.rows, mask, steps.start, steps.stop)


def lstm_backward(
    z: Array, cell: Array, weight: Packed, mask: Array, steps: range, d_z: Array, d_state: Array, d_cell: Array
) -> None:
    blocks = _blocks(steps, mask, d_state, cell, blocks_for(len(z), 8) * blocks_for(d_state.shape[-1], 16))
    _backward(blocks, z, cell, weight.rows, mask, steps.start, steps.stop, d_z, d_state, d_cell)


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
    (maps, batch, width), hidden, units = r_state.shape, r_cell.shape[-1], r_units.shape[-1]
    require(units in (hidden, 4 * hidden) and arriving.shape[-1] >= hidden, "the relevance does not fit the cell")
    require(weight.shape[0] == len(factors) * units, "the weight needs one matrix for each term")
    blocks = _blocks(steps, mask, r_state, r_cell, batch * blocks_for(maps, 8) * blocks_for(width, 16))
    _relevance(
        blocks, arriving, through, keep, factors, inputs, weight.rows, mask, steps.start, steps.stop,
        r_state, r_cell, r_units,
    )  # fmt: skip


def _blocks(steps: range, mask: Array, state: Array, cell: Array, tiles: int) -> int:
    require(steps.start >= 0 and steps.stop <= mask.shape[-1] and steps.step == 1, "the steps are not in the sequence")
    require(state.shape[-1] >= cell.shape[-1], "the state is narrower than the cell")
    return tiles if steps else 0
