"""PyTorch's nn.LSTM and nn.GRU from a plain mapping of arrays, such as a state_dict. PyTorch is not imported.

The other layers need no translation: see their `from_arrays`.
"""

from collections.abc import Callable
from itertools import count, takewhile
from typing import Any

import numpy as np

from minilrp.errors import InputError

from .bilstm import BiLSTM
from .gru import GRU, BiGRU
from .lstm import LSTM
from .weights import Arrays, full_name, refuse_unknown, take


def lstm_stack(name: str, arrays: Arrays) -> list[LSTM | BiLSTM]:
    """The layers "name.0", "name.1" and so on of the nn.LSTM whose keys start with "name.", or with nothing for "".

    Each reads the first output of the one before. They are batch-first, and PyTorch's two biases become one.
    """
    if full_name(name, "weight_hr_l0") in arrays:
        raise InputError("an LSTM with proj_size is not supported")

    def lstm(title: str, weight_ih: Any, weight_hh: Any, bias_ih: Any, bias_hh: Any, reverse: bool) -> LSTM:
        return LSTM(title, weight_ih, weight_hh, bias_ih + bias_hh, reverse)

    return _stack(name, arrays, "lstm", 4, lstm, BiLSTM)


def gru_stack(name: str, arrays: Arrays) -> list[GRU | BiGRU]:
    """The same for an nn.GRU."""
    return _stack(name, arrays, "gru", 3, GRU, BiGRU)


def _stack(name: str, arrays: Arrays, kind: str, gates: int, one_way: Callable, both_ways: Callable) -> list:
    def has(field: str) -> bool:
        return full_name(name, field) in arrays

    levels = [0, *takewhile(lambda n: has(f"weight_ih_l{n}"), count(1))]
    sides = ["", "_reverse"] if has("weight_ih_l0_reverse") else [""]
    biases = ["bias_ih", "bias_hh"] if has("bias_ih_l0") else []
    fields = ["weight_ih", "weight_hh", *biases]
    refuse_unknown(arrays, name, [f"{field}_l{n}{side}" for field in fields for n in levels for side in sides])
    rows, hidden = take(arrays, name, "weight_hh_l0", (None, None)).shape
    if rows != gates * hidden:
        raise InputError(f"{name!r} is no {kind.upper()}: {hidden} hidden units need {gates * hidden} rows, not {rows}")

    def direction(title: str, n: int, side: str) -> Any:
        weight_ih = take(arrays, name, f"weight_ih_l{n}{side}", (rows, hidden * len(sides) if n else None))
        weight_hh = take(arrays, name, f"weight_hh_l{n}{side}", (rows, hidden))
        given = [take(arrays, name, f"{field}_l{n}{side}", (rows,)) for field in biases]
        return one_way(title, weight_ih, weight_hh, *(given or np.zeros((2, rows), weight_hh.dtype)), bool(side))

    def level(n: int) -> Any:
        title = f"{name or kind}.{n}"
        if len(sides) == 1:
            return direction(title, n, "")
        return both_ways(title, direction(f"{title}.forward", n, ""), direction(f"{title}.backward", n, "_reverse"))

    return [level(n) for n in levels]
