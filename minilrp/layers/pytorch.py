"""PyTorch's nn.LSTM from a plain mapping of arrays, such as its state_dict. PyTorch is not imported.

nn.Linear and nn.Embedding need no translation: see `Dense.from_arrays` and `Embedding.from_arrays`.
"""

from itertools import count, takewhile

from minilrp.errors import InputError

from .bilstm import BiLSTM
from .lstm import LSTM
from .weights import Arrays, full_name, take


def lstm_stack(name: str, arrays: Arrays) -> list[LSTM | BiLSTM]:
    """The layers "name.0", "name.1" and so on of the nn.LSTM whose keys start with "name.", or with nothing for "".

    Each reads the first output of the one before. They are batch-first, and PyTorch's two biases become one.
    """
    if full_name(name, "weight_hr_l0") in arrays:
        raise InputError("an LSTM with proj_size is not supported")

    def direction(title: str, suffix: str, reverse: bool) -> LSTM:
        own = {field: take(arrays, name, f"{field}{suffix}", (None, None)) for field in ("weight_ih", "weight_hh")}
        own["bias"] = 0 * own["weight_hh"][:, 0]
        if full_name(name, f"bias_ih{suffix}") in arrays:
            for field in ("bias_ih", "bias_hh"):
                own["bias"] += take(arrays, name, f"{field}{suffix}", own["bias"].shape)
        return LSTM.from_arrays(title, {f"{title}.{field}": array for field, array in own.items()}, reverse=reverse)

    def level(n: int) -> LSTM | BiLSTM:
        title = f"{name or 'lstm'}.{n}"
        if full_name(name, f"weight_ih_l{n}_reverse") not in arrays:
            return direction(title, f"_l{n}", False)
        pair = direction(f"{title}.forward", f"_l{n}", False), direction(f"{title}.backward", f"_l{n}_reverse", True)
        return BiLSTM(title, *pair)

    return [level(n) for n in (0, *takewhile(lambda n: full_name(name, f"weight_ih_l{n}") in arrays, count(1)))]
