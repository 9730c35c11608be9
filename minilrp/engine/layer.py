"""What a layer is: parameters, and three methods."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, Self, dataclass_transform

from .backend import Array, backend_of


@dataclass_transform(frozen_default=True, eq_default=False)
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """Every subclass is a frozen dataclass whose array fields are its parameters. It keeps nothing between calls.

    forward(*inputs, **options)                -> outputs, saved
    backward(saved, gradients, *d_outputs)     -> d_inputs, and adds the parameters' gradients to `gradients`
    relevance(saved, flow, *r_outputs)         -> r_inputs, and books in `flow` what the layer keeps

    Several outputs or inputs are a tuple. None stands for an output that nothing used and for an input that gets
    nothing. Relevance has the shape of its array behind a leading axis of maps; arrays start with the batch axis.
    """

    name: str
    #: True where `relevance` only sums over the features of the output, which lets the next layer skip them.
    needs_only_totals: ClassVar[bool] = False

    # The signatures differ from layer to layer.
    forward: ClassVar[Callable[..., tuple[Any, Any]]]
    backward: ClassVar[Callable[..., Any]]
    relevance: ClassVar[Callable[..., Any]]

    def __init_subclass__(cls) -> None:
        dataclasses.dataclass(frozen=True, eq=False, repr=False)(cls)

    def _fields(self) -> Iterator[tuple[str, Any]]:
        for field in dataclasses.fields(self):
            value = getattr(self, field.name)
            if isinstance(value, Layer) or hasattr(value, "dtype"):
                yield field.name, value

    def parameters(self) -> dict[str, Array]:
        """The layer's own arrays and those of the layers within it, by their full names."""
        found: dict[str, Array] = {}
        for field, value in self._fields():
            found |= value.parameters() if isinstance(value, Layer) else {f"{self.name}.{field}": value}
        return found

    def converted(self, convert: Callable[[Array], Array]) -> Self:
        """The same layer with every parameter passed through `convert`: another precision, another device."""
        changes: dict[str, Any] = {
            field: value.converted(convert) if isinstance(value, Layer) else convert(value)
            for field, value in self._fields()
        }
        return dataclasses.replace(self, **changes)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class Gradients:
    """The gradients of parameters, looked up by the parameter's array. Shared parameters add up."""

    def __init__(self, wanted: bool = True) -> None:
        self.wanted = wanted  # False when only the gradients of the inputs are asked for
        self._sums: dict[int, tuple[Array, Array]] = {}

    def __getitem__(self, parameter: Array) -> Array:
        if id(parameter) not in self._sums:
            self._sums[id(parameter)] = parameter, backend_of(parameter).zeros(parameter.shape, parameter.dtype)
        return self._sums[id(parameter)][1]

    def add(self, parameter: Array, rows: Array) -> None:
        """Adds rows [..., *parameter.shape], summed over their leading axes."""
        if self.wanted:
            total = self[parameter]
            total += rows.reshape(-1, *parameter.shape).sum(0)

    def add_product(self, parameter: Array, d_z: Array, x: Array, columns: slice = slice(None)) -> None:
        """Adds d_z^T x, summed over all leading axes: the gradient of W in z = x W[:, columns]^T."""
        if self.wanted:
            total = self[parameter][:, columns]
            backend_of(x).matmul(as_rows(d_z).T, as_rows(x), add=total, out=total)


def as_rows(array: Array) -> Array:
    return array.reshape(-1, array.shape[-1])
