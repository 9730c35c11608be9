"""What the layers over [batch, time, features] share."""

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.layer import Layer
from minilrp.errors import InputError


def checked_mask(layer: Layer, x: Array, mask: Array, features: int | None = None) -> Array:
    """The real positions of x as booleans [batch, time]: all of them, if there is no mask."""
    xp = backend_of(x).xp
    if x.ndim != 3 or not x.shape[1] or features not in (None, x.shape[-1]):
        raise InputError(f"{layer.name} reads [batch, time, {features or 'features'}], not {x.shape}")
    if mask is not None and mask.shape != x.shape[:2]:
        raise InputError(f"{layer.name}: a mask of shape {mask.shape} does not fit inputs of shape {x.shape}")
    return xp.ones(x.shape[:2], bool) if mask is None else xp.ascontiguousarray(mask, bool)


def in_reading_order(array: Array, time_axis: int, reverse: bool) -> Array:
    return backend_of(array).xp.flip(array, time_axis) if reverse and array is not None else array
