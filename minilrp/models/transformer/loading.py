"""A Transformer from its folder or its name on the Hugging Face Hub."""

from pathlib import Path

from tokenizers import Tokenizer

from minilrp.errors import InputError
from minilrp.storage import PathLike
from minilrp.text.readers.sources import first_line

from .families import FAMILIES
from .files import Files
from .model import Transformer
from .pieces import Pieces
from .settings import read_frame, read_settings


def load_pretrained(name: PathLike, prompt: str | None = None) -> Transformer:
    """The small files come first, so that a model that cannot be used is refused before its weights are fetched."""
    files = Files(name)
    kind, architectures = files.config.get("model_type"), files.config.get("architectures") or []
    if kind not in FAMILIES or set(architectures) - set(FAMILIES[kind].architectures):
        found = ", ".join(architectures) or kind or "model of no stated type"
        raise InputError(f"{name} is a {found}; the supported ones are T5, BART and Llama models that write text")
    if files.config.get("quantization_config"):
        raise InputError(f"{name} is quantized, which is not supported")
    tokenizer, has_encoder = _tokenizer(files), kind != "llama"
    try:
        settings, frame = read_settings(files, has_encoder), read_frame(files, has_encoder, prompt)
        network = FAMILIES[kind].build(files)
    except KeyError as error:
        raise InputError(f"{name}: its configuration lacks {error}") from error
    except (TypeError, AttributeError, ZeroDivisionError) as error:
        raise InputError(f"{name}: its configuration has a value of the wrong kind ({error})") from error
    if not all(0 <= token < len(network.table) for token in (*settings.opening, *settings.ends)):
        raise InputError(
            f"{name}: its configuration names a special token that is not among its {len(network.table):,}"
        )
    title = Path(name).resolve().name if files.folder else str(name)
    return Transformer(network, Pieces(tokenizer, frame, len(network.table)), settings, title)


def _tokenizer(files: Files) -> Tokenizer:
    path = files.needed("tokenizer.json")
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing more particular
        raise InputError(f"{files.name}: tokenizer.json cannot be read ({first_line(error)})") from error
    tokenizer.no_truncation()  # some were saved with the settings of their training
    tokenizer.no_padding()
    return tokenizer
