"""Large arrays reuse freed memory: fresh pages from the system cost more than the arithmetic done on them."""

import math
import weakref
from collections import defaultdict
from typing import Any

import numpy as np

_POOLED_FROM = 1 << 16
_MOST_IDLE_BYTES = 1 << 30
_CACHE_LINE = 64
_idle: defaultdict[int, list[memoryview]] = defaultdict(list)


def empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    count = math.prod(shape)
    needed = count * np.dtype(dtype).itemsize
    if needed < _POOLED_FROM:
        return np.empty(shape, dtype)
    size = 1 << (needed - 1).bit_length()  # the pages past `needed` cost nothing until they are touched
    try:
        block = _idle[size].pop()
    except IndexError:
        fresh = np.empty(size + _CACHE_LINE, np.uint8)
        block = fresh[-fresh.ctypes.data % _CACHE_LINE :].data
    owner = np.frombuffer(block, dtype, count)  # every view keeps this array alive
    weakref.finalize(owner, _release, size, block).atexit = False
    return owner.reshape(shape)


def zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    array = empty(shape, dtype)
    array.reshape(-1).view(np.uint8).fill(0)  # as bytes, this is a memset
    return array


def _release(size: int, block: memoryview) -> None:
    if size + sum(each * len(blocks) for each, blocks in list(_idle.items())) <= _MOST_IDLE_BYTES:
        _idle[size].append(block)
