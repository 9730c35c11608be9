"""The product of a single row with several panels at once.

One row of one panel has too few sums to keep the multipliers busy, since each addition waits for the one before.
The sums add in the tile's order, so the result is the same to the last bit.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .jit import intrinsic
from .tile import PANEL_BYTES, Emitter

PANELS = 4
_index = ir.IntType(64)


@intrinsic
def multiply_row(typing: Any, a: Any, panels: Any, add: Any, scale: Any, out: Any, first: Any) -> Any:
    """out = add + scale * (a @ panels), for a's one row and the columns of PANELS panels from `first` on."""

    def emit(context: Any, b: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args[:5], values[:5], strict=True)
        a, panels, add, scale, out = (context.make_array(kind)(context, b, value) for kind, value in pairs)
        e, zero, first = Emitter(context, b, signature.args[4].dtype), _index(0), values[5]
        vectors, stride = PANEL_BYTES // e.size // e.lanes, b.extract_value(panels.strides, 0)
        base = b.bitcast(panels.data, ir.IntType(8).as_pointer())
        starts = [b.gep(base, [b.mul(b.add(first, _index(p)), stride)]) for p in range(PANELS)]
        sums = [cgutils.alloca_once_value(b, e.vector(None)) for _ in range(PANELS * vectors)]
        with cgutils.for_range(b, e.extent(a, 1)) as loop:
            x = e.splat(b.load(e.address(a, zero, loop.index, e.vector.element)))
            for n, total in enumerate(sums):
                at = b.add(b.mul(loop.index, _index(vectors)), _index(n % vectors))
                weight = b.load(b.gep(b.bitcast(starts[n // vectors], e.vector.as_pointer()), [at]), align=e.size)
                b.store(e.multiply_add(x, weight, b.load(total)), total)
        for n, total in enumerate(sums):
            column = b.add(b.mul(first, _index(vectors * e.lanes)), _index(n * e.lanes))
            factor, addend = e.load_or(scale, zero, column, 1.0), e.load_or(add, zero, column, 0.0)
            e.store(e.multiply_add(factor, b.load(total), addend), out, zero, column)
        return context.get_dummy_value()

    return types.void(a, panels, add, scale, out, types.intp), emit
