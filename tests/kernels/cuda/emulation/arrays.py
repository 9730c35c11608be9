"""CuPy's arrays and array functions, computed by NumPy.

Nothing is offered that the installed CuPy lacks, and every call must fit CuPy's own signature. Host arrays are refused
wherever they meet device arrays, and fresh memory is full of NaN.
"""

import functools
import inspect
import operator
import re
from types import SimpleNamespace

import cupy as real
import numpy as np

from .machine import machine

_VIEWS = {
    "broadcast_arrays",
    "broadcast_to",
    "expand_dims",
    "flip",
    "moveaxis",
    "squeeze",
    "swapaxes",
    "transpose",
    "view",
}
_VIEWS_IF_POSSIBLE = {"ascontiguousarray", "ravel", "reshape"}
_WAITING = {"argsort", "argwhere", "bincount", "flatnonzero", "item", "nonzero", "sort", "tolist", "unique"}
_UFUNC_OPTIONS = {"out", "dtype", "casting"}


class ndarray:
    __slots__ = ("_memory",)
    __hash__ = None

    def __init__(self, memory):
        self._memory = memory

    @property
    def data(self):
        return SimpleNamespace(ptr=self._memory.ctypes.data)

    @property
    def T(self):
        return ndarray(self._memory.T)

    def __len__(self):
        return len(self._memory)

    def __iter__(self):
        return (self[n] for n in range(len(self)))

    def __getitem__(self, index):
        index, gathers = _index(index)
        return _fresh(self._memory[index]) if gathers else ndarray(self._memory[index])

    def __setitem__(self, index, value):
        machine.launches += 1
        self._memory[_index(index)[0]] = _unwrapped(value)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(_method(name), self)

    def __array__(self, dtype=None, copy=None):
        raise TypeError("a device array was used as a host array")

    def __array_function__(self, function, types, arguments, options):
        raise TypeError(f"numpy.{function.__name__} was given a device array")

    def __array_ufunc__(self, ufunc, method, *arguments, **options):
        return function(ufunc.__name__)(*arguments, **options) if method == "__call__" else NotImplemented

    def __repr__(self):
        return f"device {self._memory!r}"

    def copy(self):
        return _fresh(self._memory.copy())

    def get(self, *, out=None, blocking=True):
        machine.launches += 1
        if blocking:
            machine.synchronisations += 1
            return self._memory.copy()
        assert (out.shape, out.dtype) == (self.shape, self.dtype)
        out.view(np.uint8).fill(0x7F)  # until an event says that the copy has arrived
        copies_under_way.append((out, self._memory.copy()))
        return out


copies_under_way = []
allocation = SimpleNamespace(allocator=machine.allocator)


def _unwrapped(value):
    if isinstance(value, ndarray):
        return value._memory
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was used as a device array")
    return type(value)(map(_unwrapped, value)) if type(value) in (list, tuple) else value


def _index(index):
    parts = _unwrapped(index if isinstance(index, tuple) else (index,))
    arrays = [np.asarray(part) for part in parts if isinstance(part, np.ndarray | list)]
    machine.synchronisations += any(array.dtype == bool for array in arrays)
    return (parts if any(part is ... for part in parts) else (*parts, ...)), bool(arrays)


def _fresh(result):
    """CuPy has no scalars, and lays its results out in C order."""
    machine.launches += 1
    result = np.asarray(result, order="C")
    allocation.allocator(result.nbytes)
    return ndarray(result)


def _computed(name, compute, arguments, options):
    if arguments and name in ("stack", "concatenate") and not all(type(each) is ndarray for each in arguments[0]):
        raise TypeError(f"{name} needs device arrays")
    machine.synchronisations += name in _WAITING or (name == "where" and len(arguments) == 1)
    given = _unwrapped(arguments)
    with np.errstate(all="ignore"):
        result = compute(*given, **{key: _unwrapped(value) for key, value in options.items()})
    if options.get("out") is not None:
        machine.launches += 1
        return options["out"]
    if name in _VIEWS or (name in _VIEWS_IF_POSSIBLE and np.may_share_memory(result, given[0])):
        return tuple(map(ndarray, result)) if isinstance(result, tuple) else ndarray(result)
    if name in ("empty", "empty_like"):
        result.reshape(-1).view(np.uint8).fill(0xFF)
        machine.launches -= 1
    if isinstance(result, tuple):
        return tuple(map(_fresh, result))
    return _fresh(result) if isinstance(result, np.ndarray | np.generic) else result


def _ravel(array):
    """Unlike NumPy's, CuPy's ravel may give a view with gaps."""
    return array.reshape(-1)


@functools.cache
def _method(name):
    declared = getattr(real.ndarray, name).__doc__.split("\n")[0]  # Cython puts the signature there
    compute = _ravel if name == "ravel" else getattr(np.ndarray, name)

    def call(*arguments, **options):
        if unknown := [option for option in options if not re.search(rf"\b{option}=", declared)]:
            raise TypeError(f"{declared} takes no {unknown}")
        return _computed(name, compute, arguments, options)

    return call


@functools.cache
def function(name):
    """cupy.name"""
    theirs = getattr(real, name)
    if isinstance(theirs, type) or not callable(theirs):
        return getattr(np, name)
    compute = _ravel if name == "ravel" else getattr(np, name)
    signature = inspect.signature(theirs) if inspect.isfunction(theirs) else None

    def call(*arguments, **options):
        if signature:
            signature.bind(*arguments, **options)
        elif set(options) - _UFUNC_OPTIONS:
            raise TypeError(f"cupy.{name} takes no {set(options) - _UFUNC_OPTIONS}")
        elif any(isinstance(each, list | tuple) for each in arguments):
            raise TypeError(f"cupy.{name} takes no sequences")
        return _computed(name, compute, arguments, options)

    return call


def array(source, dtype=None):
    return _fresh(np.array(source._memory if isinstance(source, ndarray) else source, dtype))


def asarray(source, dtype=None):
    kept = isinstance(source, ndarray) and (dtype is None or source.dtype == dtype)
    return source if kept else array(source, dtype)


def asnumpy(source):
    return source.get() if isinstance(source, ndarray) else np.asarray(source)


def _add_operators():
    for name in ("dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides"):
        setattr(ndarray, name, property(operator.attrgetter(f"_memory.{name}")))
    for kind in (bool, float, int):
        setattr(ndarray, f"__{kind.__name__}__", lambda x, kind=kind: kind(x.get()))
    for name, ufunc in {"neg": "negative", "abs": "absolute", "invert": "invert"}.items():
        setattr(ndarray, f"__{name}__", lambda x, ufunc=ufunc: function(ufunc)(x))
    arithmetic = {
        "add": "add", "sub": "subtract", "mul": "multiply", "truediv": "true_divide", "floordiv": "floor_divide",
        "mod": "remainder", "pow": "power", "and": "bitwise_and", "or": "bitwise_or", "matmul": "matmul",
    }  # fmt: skip
    orders = {
        "eq": "equal",
        "ne": "not_equal",
        "lt": "less",
        "le": "less_equal",
        "gt": "greater",
        "ge": "greater_equal",
    }
    for name, ufunc in (arithmetic | orders).items():
        setattr(ndarray, f"__{name}__", lambda x, y, ufunc=ufunc: function(ufunc)(x, y))
    for name, ufunc in arithmetic.items():
        setattr(ndarray, f"__r{name}__", lambda x, y, ufunc=ufunc: function(ufunc)(y, x))
        setattr(ndarray, f"__i{name}__", lambda x, y, ufunc=ufunc: function(ufunc)(x, y, out=x))


_add_operators()
