"""`load`: a model of any family, from what the user calls it."""

import re
from pathlib import Path
from typing import overload

from minilrp.errors import InputError
from minilrp.storage import PathLike

from .interface import Model
from .lstm.model import BUNDLED, Summarizer

_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_FILE_SUFFIXES = (".h5", ".hdf5", ".pt", ".pth", ".bin", ".ckpt", ".npz", ".safetensors")


def is_pretrained(name: PathLike) -> bool:
    """A folder, or a hub name. What could be a mistyped path is never sent to the hub."""
    path = Path(name)
    if path.exists() or not isinstance(name, str):
        return path.is_dir()
    return bool(_HUB_NAME.fullmatch(name)) and path.suffix.lower() not in _FILE_SUFFIXES and not path.parent.is_dir()


@overload
def load(path: None = None, device: str = "auto") -> Summarizer: ...
@overload
def load(path: PathLike | None, device: str = "auto", *, prompt: str | None = None) -> Model: ...
def load(path: PathLike | None = None, device: str = "auto", *, prompt: str | None = None) -> Model:
    """A checkpoint, or a Transformer by its folder or hub name; by default the bundled model, also called "small".

    `prompt` replaces the instruction that a Transformer reads before the article.
    """
    if path is None or (path == "small" and not Path(path).exists()):
        path = BUNDLED
    if is_pretrained(path):
        from .transformer.loading import load_pretrained  # its libraries take time to load

        return load_pretrained(path, prompt).to(device)
    if not Path(path).exists():
        raise InputError(f"{path}: no such file or folder (a hub name has the form google-t5/t5-small)")
    if prompt is not None:
        raise InputError("an LSTM summarizer reads no prompt")
    return Summarizer.from_checkpoint(path).to(device)
