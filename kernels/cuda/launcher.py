"""The one way to a kernel. CuPy checks neither the number of arguments nor their types or strides, so this does.

A kernel's signature is read from its struct in the .cu file. The arguments travel as that one struct, and the checks
of a layout are remembered, which keeps a launch cheap enough for a time loop.
"""

import functools
import logging
import os
import re
import struct
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cupy
import numpy as np

THREADS = 256
BLOCKS_EACH = 2  # blocks that are sure to fit a multiprocessor at once
OPTIONS = ("--std=c++17",)
PRECISIONS = {np.dtype(np.float32): "float", np.dtype(np.float64): "double"}

_WAVES = 8  # where blocks need not wait for each other, more of them balance better
_LONGEST_AXIS = 2**31 - 2**16  # kernels count an axis in an int, and round it up
_ELEMENTS = {"bool": np.bool_, "int": np.int32, "Index": np.int64, "double": np.float64}
_SCALARS: dict[str, tuple[str, Any]] = {"Index": ("q", int | np.integer), "double": ("d", int | float | np.floating)}
_FIELD = re.compile(r"^  (?:(?:In|Out)<(\w+), \d> (\w+); +// \[(.*)\]|(Index|double) (\w+);)$", re.MULTILINE)
_AXIS = re.compile(r"(\d*)([a-z_])(?: \+ (\d))?( or 0)?")


class Field(NamedTuple):
    name: str
    element: str
    axes: list[str] | None  # None for a number


class _Plan(NamedTuple):
    compiled: Any
    geometry: list[bytes | None]  # each array's sizes and strides


def require(holds: bool, message: str) -> None:
    """For what the axes in a signature cannot say."""
    if not holds:
        raise ValueError(message)


def read_source(file: str) -> str:
    return Path(__file__).with_name(file).read_text()


class Kernel:
    """kernel(blocks, *arguments). The first array of type T sets the precision."""

    def __init__(self, file: str, name: str) -> None:
        self.file, self.name = file, name
        body = read_source(file).split(f"struct {name} {{\n")[1].split("\n\n")[0]
        self.cooperative = "Grid grid;" in body
        self.fields = [
            Field(array, element, axes.split(", ")) if array else Field(number, kind, None)
            for element, array, axes, kind, number in _FIELD.findall(body)
        ]
        codes = (f"Q{16 * len(field.axes)}s" if field.axes else _SCALARS[field.element][0] for field in self.fields)
        self._struct = struct.Struct("=" + "".join(codes) + "Q" * self.cooperative)
        self._packed = np.dtype((np.void, self._struct.size))
        self._plan: Callable[..., _Plan] = functools.lru_cache(256)(self._check)
        self._compiled = functools.cache(self._compile)

    @property
    def entry(self) -> str:
        return f"run_{self.name}"

    def source(self, precision: str) -> str:
        sizes = f"constexpr int THREADS = {THREADS}, BLOCKS_EACH = {BLOCKS_EACH};"
        entry = f"ENTRY({self.entry}, {self.name}<{precision}>, {self._struct.size})\n"
        return "\n".join([sizes, read_source("common.cuh"), read_source(self.file), entry])

    def _compile(self, precision: str) -> Any:
        kernel, before = cupy.RawKernel(self.source(precision), self.entry, OPTIONS), _cache_stamp()
        kernel.compile()
        if _cache_stamp() != before:  # CuPy does not say whether it found the kernel on disk
            _announce_compiling()
        return kernel

    def __call__(self, blocks: int, *arguments: Any) -> None:
        array = cupy.ndarray
        plan = self._plan(*[(x.dtype, x.shape, x.strides) if isinstance(x, array) else type(x) for x in arguments])
        if not blocks:
            return
        values: list[Any] = []
        for argument, geometry in zip(arguments, plan.geometry, strict=True):
            values += (argument,) if geometry is None else (argument.data.ptr, geometry)
        device = cupy.cuda.runtime.getDevice()
        if self.cooperative:
            values.append(_arrivals(device, cupy.cuda.get_current_stream().ptr, threading.get_ident()).data.ptr)
        blocks = min(blocks, _multiprocessors(device) * BLOCKS_EACH * (1 if self.cooperative else _WAVES))
        # A NumPy array of one element is passed by value. Asking for a cooperative launch here, and not of RawKernel,
        # avoids linking the device runtime, which the kernels do not use.
        packed = np.frombuffer(self._struct.pack(*values), self._packed)
        plan.compiled.kernel((blocks,), (THREADS,), (packed,), enable_cooperative_groups=self.cooperative)

    def _check(self, *layouts: Any) -> _Plan:
        if len(layouts) != len(self.fields):
            raise TypeError(f"{self.name} takes {len(self.fields)} arguments, not {len(layouts)}")
        real, geometry = None, list[bytes | None]()
        sizes: dict[str, float] = {}
        for field, layout in zip(self.fields, layouts, strict=True):
            where = f"{self.name}: {field.name}"
            if field.axes is None:
                if isinstance(layout, tuple) or not issubclass(layout, _SCALARS[field.element][1]):
                    raise TypeError(f"{where} must be a number of type {field.element} on the host")
                geometry.append(None)
                continue
            if not isinstance(layout, tuple):
                raise TypeError(f"{where} must be an array on the GPU, not {layout.__module__}.{layout.__name__}")
            dtype, shape, strides = layout
            if field.element == "T" and real is None:
                if dtype not in PRECISIONS:
                    raise TypeError(f"kernels run in float32 or float64, not {dtype}")
                real = dtype
            if dtype != (wanted := np.dtype(_ELEMENTS.get(field.element, real))):
                raise TypeError(f"{where} must be {wanted}, not {dtype}")
            if len(shape) != len(field.axes) or not all(map(functools.partial(_fits, sizes), field.axes, shape)):
                known = ", ".join(f"{axis} = {size:g}" for axis, size in sizes.items())
                raise ValueError(f"{where} has shape {shape}, which does not fit [{', '.join(field.axes)}] ({known})")
            require(max(shape) <= _LONGEST_AXIS, f"{where} has too long an axis: {shape}")
            contiguous = strides[-1] == dtype.itemsize or shape[-1] == 1 or 0 in shape
            require(contiguous, f"{where} needs a contiguous last axis, but has strides {strides}")
            geometry.append(struct.pack(f"={2 * len(shape)}q", *shape, *(step // dtype.itemsize for step in strides)))
        return _Plan(self._compiled(PRECISIONS[np.dtype(real)]), geometry)


def _cache_stamp() -> int | None:
    folder = Path(os.environ.get("CUPY_CACHE_DIR", os.path.expanduser("~/.cupy/kernel_cache")))
    return folder.stat().st_mtime_ns if folder.is_dir() else None


@functools.cache
def _announce_compiling() -> None:
    logging.getLogger("minilrp").warning("Compiling kernels for this GPU; later runs reuse them.")


def _fits(sizes: dict[str, float], axis: str, size: int) -> bool:
    """An axis is written "h", "4h", "t + 1", "a or 0", or "_" for any size. A letter keeps the first size it gets."""
    factor, letter, more, optional = _AXIS.findall(axis)[0]
    if letter == "_" or (optional and size == 0):
        return True
    value = (size - int(more or 0)) / int(factor or 1)
    return sizes.setdefault(letter, value) == value


@functools.cache
def _multiprocessors(device: int) -> int:
    return cupy.cuda.Device(device).attributes["MultiProcessorCount"]


@functools.cache
def _arrivals(device: int, stream: int, thread: int) -> Any:
    """The counter of a grid's barrier. Kernels that could run at the same time must not share one."""
    return cupy.zeros(1, np.uint32)


def blocks_for(items: int, each: int = THREADS) -> int:
    return -(-items // each)
