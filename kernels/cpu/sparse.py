"""Products that pass over zeros. After a trained ReLU, about one unit in twenty is active."""

import numpy as np

from .crew import current_board, new_board, share
from .jit import Board, Ids1, Ids2, In1, In2, Out1, Out2, helper, kernel, row
from .memory import empty
from .pool import parts, spread, threads
from .products import contiguous_rows, matmul

Array = np.ndarray
_DENSE_FROM = 0.2  # with this share of nonzeros, the tile is quicker
_SAMPLED_ROWS, _ROWS_A_THREAD = 8, 64


def _is_sparse(rows: Array) -> bool:
    sample = rows[:: max(len(rows) // _SAMPLED_ROWS, 1)]
    return bool(np.count_nonzero(sample != 0) < _DENSE_FROM * sample.size)


def sparse_product(x: Array, b: Array) -> Array:
    """x @ b, for b with contiguous rows, of which only those that meet a nonzero are read."""
    if len(x) > _SAMPLED_ROWS and not _is_sparse(x):
        return matmul(x, b)
    x, board, out = contiguous_rows(x), current_board(), empty((len(x), b.shape[1]), x.dtype)
    active = empty((len(x), len(b) + 1), np.int32)

    def work(part: slice) -> None:
        _sparse_product(x[part], b, out[part], active[part], new_board() if board is None else board)

    spread(work, parts(len(x), min(threads(), 1 + len(x) // _ROWS_A_THREAD)))
    return out


@kernel
def _sparse_product(x: In2, b: In2, out: Out2, active: Ids2, board: Board) -> None:
    share(board, _one_row, (x, b, out, active), len(x))


@helper
def _one_row(x: In2, b: In2, out: Out2, active: Ids2, n: int) -> None:
    units, y = active[n], row(out[n])
    count = _list_nonzeros(row(x[n]), units)
    y[:] = 0
    for k in range(0, count, 4):
        _add_four(y, row(x[n]), b, units, k, count)


@helper
def _list_nonzeros(values: In1, places: Ids1) -> int:
    count = 0
    for j in range(len(values)):
        places[np.uintp(count)] = j
        count += values[j] != 0
    return count


@helper
def _four_units(units: Ids1, k: int, count: int) -> tuple[int, int, int, int]:
    """Past the count, the last one again."""
    return units[k], units[min(k + 1, count - 1)], units[min(k + 2, count - 1)], units[min(k + 3, count - 1)]


@helper
def _add_four(y: Out1, factors: In1, b: In2, units: Ids1, k: int, count: int) -> None:
    """y += factors[j] * b[j] for four of the units. Reading four rows at once hides the wait for each."""
    (j0, j1, j2, j3), zero = _four_units(units, k, count), y.dtype.type(0)
    f0, f1 = factors[j0], factors[j1] if k + 1 < count else zero
    f2, f3 = factors[j2] if k + 2 < count else zero, factors[j3] if k + 3 < count else zero
    b0, b1, b2, b3 = row(b[j0]), row(b[j1]), row(b[j2]), row(b[j3])
    for i in range(len(y)):
        y[i] += f0 * b0[i] + f1 * b1[i] + f2 * b2[i] + f3 * b3[i]


def through_units(x: Array, first: Array, slopes: Array, positions: Array, second: Array) -> Array:
    """((x @ first) * slopes[positions]) @ second, for x [rows, features] and slopes [all positions, units].

    Where most slopes are zero and `first` is stored by columns, only the other units are visited.
    """
    if not (first.strides[0] == second.strides[1] == x.itemsize and _is_sparse(slopes)):
        hidden = matmul(x, first)
        hidden *= slopes[positions]
        return matmul(hidden, second)
    if (x.shape[1], slopes.shape[1], len(second), len(x)) != (*first.shape, first.shape[1], len(positions)):
        raise ValueError(f"cannot take shape {x.shape} through {first.shape} and {second.shape}")
    order, out = np.argsort(positions, kind="stable").astype(np.int32), empty((len(x), second.shape[1]), x.dtype)
    scratch = np.empty(len(second) + 1, np.int32), np.empty(len(second), x.dtype)
    places = np.arange(len(slopes), dtype=np.int32)[positions[order]]  # this checks their range
    _through_units(contiguous_rows(x), first.T, contiguous_rows(slopes), places, order, second, out, *scratch)
    return out


@kernel
def _through_units(
    x: In2, first: In2, slopes: In2, positions: Ids1, order: Ids1, second: In2, out: Out2, units: Ids1, hidden: Out1
) -> None:
    """The rows of one position have the same active units, and share each reading of their weights."""
    start, zero = 0, x.dtype.type(0)
    while start < len(order):
        slope, stop = row(slopes[positions[start]]), start
        while stop < len(order) and positions[stop] == positions[start]:
            row(out[order[stop]])[:] = 0
            stop += 1
        count = _list_nonzeros(slope, units)
        for k in range(0, count, 4):
            j0, j1, j2, j3 = _four_units(units, k, count)
            w0, w1, w2, w3 = row(first[j0]), row(first[j1]), row(first[j2]), row(first[j3])
            for n in order[start:stop]:
                given, h0, h1, h2, h3 = row(x[n]), zero, zero, zero, zero
                for i in range(len(given)):
                    h0, h1, h2, h3 = (
                        h0 + given[i] * w0[i],
                        h1 + given[i] * w1[i],
                        h2 + given[i] * w2[i],
                        h3 + given[i] * w3[i],
                    )
                hidden[j0], hidden[j1], hidden[j2], hidden[j3] = (
                    h0 * slope[j0],
                    h1 * slope[j1],
                    h2 * slope[j2],
                    h3 * slope[j3],
                )
                _add_four(row(out[n]), hidden, second, units, k, count)
        start = stop
