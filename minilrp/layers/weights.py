"""Fresh weights, and weights taken from a plain mapping of arrays."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from minilrp.errors import InputError

Arrays = Mapping[str, Any]


def uniform(rng: np.random.Generator, shape: tuple[int, ...], fan_in: int, dtype: Any) -> np.ndarray:
    bound = fan_in**-0.5
    return rng.uniform(-bound, bound, shape).astype(dtype)


def take(arrays: Arrays, prefix: str, field: str, shape: tuple[int | None, ...]) -> np.ndarray:
    """A copy of arrays["prefix.field"], whose shape must fit `shape`; None there stands for any size."""
    key = full_name(prefix, field)
    if key not in arrays:
        raise InputError(f"no array {key!r} among {', '.join(arrays)}")
    array = np.asarray(arrays[key]).copy()
    if array.dtype not in (np.float32, np.float64):
        raise InputError(f"{key} is {array.dtype}; convert it to float32 or float64")
    if array.ndim != len(shape) or any(want not in (None, size) for want, size in zip(shape, array.shape, strict=True)):
        raise InputError(f"{key} has shape {array.shape}, not {tuple('any' if n is None else n for n in shape)}")
    return array


def take_optional(arrays: Arrays, prefix: str, field: str, shape: tuple[int | None, ...]) -> np.ndarray | None:
    return take(arrays, prefix, field, shape) if full_name(prefix, field) in arrays else None


def refuse_unknown(arrays: Arrays, prefix: str, fields: Collection[str]) -> None:
    """An array under "prefix." that the layer does not read means that it would compute something else."""
    start = full_name(prefix, "")
    unknown = [key for key in arrays if key.startswith(start) and key.removeprefix(start).split(".")[0] not in fields]
    if unknown:
        remedy = "; make pruning or a parametrization permanent before saving"
        altered = any(key.endswith(("_orig", "_mask", "_g", "_v")) or "parametrizations." in key for key in unknown)
        raise InputError(f"the layer {prefix!r} has no place for the arrays {', '.join(unknown)}{remedy * altered}")


def full_name(prefix: str, field: str) -> str:
    return f"{prefix}.{field}" if prefix else field
