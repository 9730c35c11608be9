"""Convolution along the time axis."""

from typing import Any, NamedTuple, Self

import numpy as np

from minilrp.engine.backend import Array, backend_of, to_host
from minilrp.engine.flow import PADDING, Flow
from minilrp.engine.layer import Gradients, Layer, as_rows
from minilrp.engine.sums import MatrixSum
from minilrp.errors import InputError, check_range

from .sequences import checked_mask
from .weights import Arrays, refuse_unknown, take, take_optional, uniform


class ConvRecord(NamedTuple):
    mask: Array  # [batch, time]
    windows: Array  # [batch, output time, inputs * width]
    z: Array


class Conv1d(Layer):
    """z_t = sum_k W[:, :, k] x_(t * stride + k * dilation - padding) + b: a dense layer over each window.

    x is [batch, time, inputs] as for every layer here, where PyTorch has the time last. It is zero outside the real
    positions, so a padded row gives what it would give alone.
    """

    weight: Array  # [outputs, inputs, width]
    bias: Array | None = None
    padding: int | str = 0  # zeros at either end, or "same" for as many outputs as inputs
    stride: int = 1
    dilation: int = 1

    def __post_init__(self) -> None:
        for option in ("stride", "dilation"):
            check_range(f"{self.name}: {option}", getattr(self, option), 1, 2**31)
        if self.padding != "same" or self.stride != 1:
            check_range(f'{self.name}: padding, unless "same" at a stride of 1,', self.padding, 0, 2**31)  # type: ignore[arg-type]

    def forward(self, x: Array, *, mask: Array = None) -> tuple[Array, ConvRecord]:
        ops, mask = backend_of(x), checked_mask(self, x, mask, self.weight.shape[1])
        self._check_lengths(mask)
        padded = ops.xp.zeros((len(x), x.shape[1] + sum(self._ends), x.shape[2]), x.dtype)
        padded[:, self._ends[0] :][:, : x.shape[1]] = ops.xp.where(mask[..., None], x, 0)
        windows = ops.xp.stack([padded[:, tap] for tap in self._taps(x.shape[1])], -1)
        windows = windows.reshape(*windows.shape[:2], -1)
        z = ops.matmul(as_rows(windows), self._matrix.T, add=self.bias).reshape(*windows.shape[:2], -1)
        return z, ConvRecord(mask, windows, z)

    def backward(self, saved: ConvRecord, gradients: Gradients, d_z: Array) -> Array:
        ops = backend_of(d_z)
        if gradients.wanted:
            gradients.add(self.weight, ops.matmul(as_rows(d_z).T, as_rows(saved.windows)))
        if self.bias is not None:
            gradients.add(self.bias, d_z)
        return self._summed_by_position(ops.matmul(as_rows(d_z), self._matrix).reshape(saved.windows.shape), saved)[0]

    def relevance(self, saved: ConvRecord, flow: Flow, r_z: Array) -> Array:
        summed = MatrixSum(flow.rule(self).sums, saved.windows, self._matrix, self.bias, saved.z)
        flow.settle(self, summed, r_z)
        r_x, r_padding = self._summed_by_position(summed.to_inputs(r_z), saved)
        flow.absorb(PADDING, r_padding)  # nothing, unless the rule gives relevance to inputs that are zero
        return r_x

    def mask_after(self, mask: Array) -> Array:
        """The outputs that each row would have alone."""
        return backend_of(mask).xp.arange(self._outputs(mask.shape[1])) < self._outputs((mask != 0).sum(1))[:, None]

    def _summed_by_position(self, windows: Array, saved: ConvRecord) -> tuple[Array, Array]:
        """Adds up what the windows hand to each position. Returns that of the real positions, and that of padding."""
        time, (_, inputs, width) = saved.mask.shape[1], self.weight.shape
        windows = windows.reshape(*windows.shape[:-1], inputs, width)
        padded = backend_of(windows).xp.zeros((*windows.shape[:-3], time + sum(self._ends), inputs), windows.dtype)
        for k, tap in enumerate(self._taps(time)):
            padded[..., tap, :] += windows[..., k]
        inner = padded[..., self._ends[0] : self._ends[0] + time, :]
        real = inner * saved.mask[..., None]
        inner *= ~saved.mask[..., None]
        return real, padded

    def _check_lengths(self, mask: Array) -> None:
        mask = to_host(mask)
        if (mask[:, 1:] > mask[:, :-1]).any():
            raise InputError(f"{self.name} needs each row's real positions first and its padding after them")
        shortest = int(mask.sum(1).min(where=mask[:, 0], initial=mask.shape[1]))
        if self._outputs(shortest) < 1:
            raise InputError(f"{self.name} needs at least {self._span - sum(self._ends)} positions, not {shortest}")

    @property
    def _matrix(self) -> Array:
        return self.weight.reshape(len(self.weight), -1)

    @property
    def _span(self) -> int:
        return self.dilation * (self.weight.shape[2] - 1) + 1

    @property
    def _ends(self) -> tuple[int, int]:
        """The zeros before and after."""
        return ((self._span - 1) // 2, self._span // 2) if isinstance(self.padding, str) else (self.padding,) * 2

    def _outputs(self, time: Any) -> Any:
        return (time + sum(self._ends) - self._span) // self.stride + 1

    def _taps(self, time: int) -> list[slice]:
        """For each k, the padded positions that the windows read with W[:, :, k]."""
        extent = (self._outputs(time) - 1) * self.stride + 1
        return [slice(first, first + extent, self.stride) for first in range(0, self._span, self.dilation)]

    @classmethod
    def random(
        cls,
        name: str,
        inputs: int,
        outputs: int,
        width: int,
        rng: np.random.Generator,
        dtype: Any = np.float32,
        **options: Any,
    ) -> Self:
        weight = uniform(rng, (outputs, inputs, width), inputs * width, dtype)
        return cls(name, weight, np.zeros(outputs, dtype), **options)

    @classmethod
    def from_arrays(cls, name: str, arrays: Arrays, padding: int | str = 0, stride: int = 1, dilation: int = 1) -> Self:
        """From "name.weight" and, if present, "name.bias" of PyTorch's nn.Conv1d. A state_dict holds no options."""
        refuse_unknown(arrays, name, ("weight", "bias"))
        weight = take(arrays, name, "weight", (None, None, None))
        bias = take_optional(arrays, name, "bias", (len(weight),))
        return cls(name or "conv", weight, bias, padding, stride, dilation)
