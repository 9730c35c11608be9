"""The checkpoint: one HDF5 file, with nothing pickled.

attributes   format, version, config (JSON), and in a resumable one training (JSON)
vocabulary   UTF-8 bytes, a word a line
weights/     a data set for each parameter
optimizer/   in a resumable one, a data set for each parameter and kind of state
"""

import json
from typing import Any, NamedTuple

import numpy as np

from minilrp.engine.backend import Array, to_host
from minilrp.errors import NonFiniteError
from minilrp.storage import PathLike, reading_hdf5, writing_hdf5

from .config import Config

KIND, VERSION = "checkpoint", 1
_CHUNK_BYTES = 1 << 20  # each chunk is copied to get its checksum


class Checkpoint(NamedTuple):
    config: Config
    words: list[str]
    weights: dict[str, Array]
    training: dict[str, Any] | None = None
    optimizer: dict[str, Array] | None = None


def write_checkpoint(path: PathLike, checkpoint: Checkpoint) -> None:
    with writing_hdf5(path, KIND, VERSION) as file:
        file.attrs["config"] = json.dumps(checkpoint.config.to_dict(), default=int)
        if checkpoint.training is not None:
            file.attrs["training"] = json.dumps(checkpoint.training, default=lambda number: number.item())
        text = np.frombuffer("\n".join(checkpoint.words).encode(), np.uint8)
        file.create_dataset("vocabulary", data=text, fletcher32=True)
        for name, arrays in (("weights", checkpoint.weights), ("optimizer", checkpoint.optimizer or {})):
            group = file.create_group(name)
            for key, array in arrays.items():
                values = to_host(array)
                if not np.isfinite(values).all():
                    raise NonFiniteError(f"{name}/{key} is not finite, so {path} was left as it was")
                rows = min(len(values), max(1, _CHUNK_BYTES // values[0].nbytes))
                group.create_dataset(key, data=values, chunks=(rows, *values.shape[1:]), fletcher32=True)


def read_checkpoint(path: PathLike, with_optimizer: bool = False) -> Checkpoint:
    with reading_hdf5(path, KIND, VERSION) as file:
        return Checkpoint(
            Config.from_dict(json.loads(file.attrs["config"])),
            file["vocabulary"][()].tobytes().decode().split("\n"),
            _arrays(file["weights"]),
            json.loads(file.attrs["training"]) if "training" in file.attrs else None,
            _arrays(file["optimizer"]) if with_optimizer else None,
        )


def _arrays(group: Any) -> dict[str, Array]:
    # Not group.items(): if a read failed, that generator would keep h5py's lock, and another thread wait for ever.
    return {key: group[key][()] for key in list(group)}
