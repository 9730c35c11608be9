"""A model's files, in a folder or on the Hugging Face Hub. They are only ever read as data."""

import json
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
from huggingface_hub import errors
from safetensors import SafetensorError, safe_open

from minilrp.errors import InputError
from minilrp.storage import PathLike
from minilrp.text.readers.sources import first_line

_WEIGHTS, _INDEX = "model.safetensors", "model.safetensors.index.json"
_DTYPES: dict[str, Any] = {"F32": np.float32, "F64": np.float64, "F16": np.float16, "BF16": "bfloat16"}


class Files:
    """The weights are fetched last. Once the hub's cache has them, it has all there is, and the hub is not asked."""

    def __init__(self, name: PathLike) -> None:
        self.name, self.folder = str(name), Path(name) if Path(name).is_dir() else None
        self._mapped = cache(_mapped)
        self._is_here = self.folder is not None or any(map(self._local, (_WEIGHTS, _INDEX)))

    def _local(self, file: str) -> Path | None:
        if self.folder is not None:
            return self.folder / file if (self.folder / file).is_file() else None
        try:
            cached = huggingface_hub.try_to_load_from_cache(self.name, file)
        except errors.HFValidationError as error:
            raise InputError(f"{self.name}: no such file or folder, and it is not a name on the hub") from error
        return Path(cached) if isinstance(cached, str) else None

    def _fetched(self, file: str) -> Path | None:
        try:
            return Path(huggingface_hub.hf_hub_download(self.name, file))
        except errors.GatedRepoError as error:
            advice = "accept its terms on the hub, then log in with `hf auth login`"
            raise InputError(f"{self.name} is gated: {advice}") from error
        # The library lets the errors of its HTTP clients through, and which client it uses changes between versions.
        except Exception as error:
            answers = (getattr(each, "response", None) for each in (error, error.__cause__))
            if isinstance(error, errors.RepositoryNotFoundError) or any(
                a is not None and a.status_code == 404 for a in answers
            ):
                return None
            cause = first_line(error.__cause__ or error)
            raise InputError(f"cannot fetch {file} of {self.name} from the Hugging Face Hub ({cause})") from error

    def path(self, file: str) -> Path | None:
        """Of a file that a model may well lack."""
        return self._local(file) or (None if self._is_here else self._fetched(file))

    def needed(self, file: str) -> Path:
        if path := self._local(file) or (None if self.folder else self._fetched(file)):
            return path
        if file == "config.json" and not self.folder:
            raise InputError(f"{self.name}: no such file or folder, and no public model of that name on the hub")
        raise InputError(f"{self.name} has no {file}")

    def text(self, file: str) -> str | None:
        path = self.path(file)
        return None if path is None else path.read_text("utf-8-sig")

    def json(self, file: str) -> dict[str, Any]:
        """Empty if there is no such file."""
        try:
            return dict(json.loads(self.text(file) or "{}"))
        except (ValueError, TypeError) as error:
            raise InputError(f"{self.name}: {file} is not a JSON object ({error})") from error

    @cached_property
    def config(self) -> dict[str, Any]:
        self.needed("config.json")
        return self.json("config.json")

    @cached_property
    def _stored(self) -> dict[str, tuple[Path, int, dict[str, Any]]]:
        """For each array its file, where that file's data begins, and its entry in the header."""
        if (single := self.path(_WEIGHTS)) is not None:
            paths = [single]
        elif shards := sorted(set(self.json(_INDEX).get("weight_map", {}).values())):
            paths = [self.needed(Path(shard).name) for shard in shards]
        else:
            raise InputError(
                f"{self.name} has no {_WEIGHTS}. Pickled weights such as pytorch_model.bin can run code and are not "
                "read; save the model again as safetensors"
            )
        return {key.removeprefix("model."): place for path in paths for key, place in _header(path).items()}

    def has(self, key: str) -> bool:
        return key in self._stored

    def array(self, key: str, *shape: int, by_columns: bool = False) -> np.ndarray:
        """In float32, unless it is float64. An array that needs no conversion is mapped from its file, not copied."""
        if key not in self._stored:
            raise InputError(f"{self.name} lacks the array {key}")
        path, start, entry = self._stored[key]
        if tuple(entry["shape"]) != shape:
            raise InputError(f"{self.name}: {key} has shape {tuple(entry['shape'])}, but config.json asks for {shape}")
        if entry["dtype"] not in _DTYPES:
            raise InputError(f"{self.name}: {key} is {entry['dtype']}; quantized weights cannot be read")
        if entry["dtype"] == "BF16":
            import ml_dtypes  # noqa: F401  It teaches NumPy that name, and takes time to load.
        stored = np.dtype(_DTYPES[entry["dtype"]])
        dtype = np.dtype(np.float32) if stored.itemsize < 4 else stored
        data = _mapped(path) if by_columns or dtype != stored else self._mapped(path)  # once copied, it is unmapped
        array = data[start:][slice(*entry["data_offsets"])].view(stored).reshape(shape)
        return _by_columns(array, dtype) if by_columns else np.require(array, dtype, "A")


def _by_columns(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """A few rows at a time stay in the cache, which makes this several times quicker than `np.asfortranarray`."""
    copy = np.empty(array.shape, dtype, order="F")
    for top in range(0, len(array), 8):
        copy[top : top + 8] = array[top : top + 8]
    return copy


def _mapped(path: Path) -> np.ndarray:
    return np.asarray(np.memmap(path, np.uint8, "r"))


def _header(path: Path) -> dict[str, tuple[Path, int, dict[str, Any]]]:
    """The library checks the file, but it would copy every array."""
    try:
        with safe_open(path, "numpy") as checked, path.open("rb") as file:
            size = int.from_bytes(file.read(8), "little")
            header = json.loads(file.read(size))
            return {key: (path, 8 + size, header[key]) for key in checked.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise InputError(f"{path} is damaged or incomplete ({first_line(error)})") from error
