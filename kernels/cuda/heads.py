"""Scaled dot-product attention, in CuPy's own operations. The CPU back end states the contracts."""

import cupy

from ..records import Array
from .products import matmul


def attend(
    queries: Array, keys: Array, values: Array, bias: Array | None, scale: float, causal: bool, out: Array
) -> None:
    (heads, steps, size), (key_heads, length, _) = queries.shape, keys.shape
    z = scale * matmul(queries.reshape(key_heads, -1, size), keys.swapaxes(1, 2)).reshape(heads, steps, length)
    weights = _softmax(z if bias is None else z + bias, cupy.arange(length - steps, length) if causal else None)
    out[...] = matmul(weights.reshape(key_heads, -1, length), values).reshape(heads, steps, size)


def attention_messages(
    products: Array,
    d_weights: Array,
    bias: Array | None,
    positions: Array,
    causal: bool,
    scale: float,
    temperature: float,
    gate: float,
) -> tuple[Array, Array, Array]:
    key_heads, _, rows, length = products.shape
    last_seen, shift = cupy.tile(positions, (1, rows // positions.shape[1])) if causal else None, 0.0
    if bias is not None:
        shift = (
            bias[:, positions].reshape(key_heads, -1, *positions.shape, length).swapaxes(1, 2).reshape(products.shape)
        )
    z = scale * products + shift
    a, p = _softmax(z, last_seen), _softmax(z / temperature, last_seen)
    d_z = gate * p * (d_weights - (p * d_weights).sum(-1, keepdims=True))
    to_value, to_key = (1 - gate) * a * d_weights, scale / 2 * d_z * products
    kept = cupy.stack([(gate * a * d_weights - d_z * z).sum((0, 2, 3)), (d_z * shift).sum((0, 2, 3))])
    products[...], d_weights[...] = (1 - gate) * a, scale / 2 * d_z
    return (to_value + to_key).sum((0, 2)), (abs(to_value) + abs(to_key)).sum((0, 2)), kept


def _softmax(z: Array, last_seen: Array | None) -> Array:
    if last_seen is not None:
        z = cupy.where(cupy.arange(z.shape[-1]) <= last_seen[..., None], z, -float("inf"))
    weights = cupy.exp(z - z.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)
