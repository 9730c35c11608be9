"""Find the files that a path, a folder or a pattern stands for."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from minilrp.errors import InputError
from minilrp.text.readers.pairs import find_target
from minilrp.text.readers.sources import uncompressed

_DOCUMENT_SUFFIXES = (".txt", ".story", ".summary")
_NOT_ARTICLES = ("readme", "license", "licence")


def find_files(source: str | os.PathLike[str], *, paired: bool) -> tuple[list[Path], list[Path]]:
    """The files to read, and those left out. If `paired`, a file of summaries is read through its articles' file."""
    name = os.path.expanduser(source)
    if os.path.isdir(name):
        found = sorted(_walk(name))
        paths = [path for path in found if _is_document(path)]
        problem = "the folder has no .txt or .story file. Name a file, or several with a pattern such as 'train_*.bin'"
    elif os.path.exists(name):
        return [Path(name)], []
    else:
        matches = glob.glob(name, recursive=True) if "*" in name else []
        found = sorted(Path(match) for match in matches if not ("**" in name and os.path.isdir(match)))
        paths = [path for path in found if path.is_file()]
        problem = "no such file or folder"
    if not paths:
        raise InputError(f"{name if 0 < len(name) < 300 else repr(name[:60])}: {problem}")
    targets = set(map(find_target, paths)) if paired else set()
    used = targets.union(paths)
    return [path for path in paths if path not in targets], [path for path in found if path not in used]


def short_names(paths: Sequence[Path]) -> list[str]:
    """Names that tell the files apart: each path below the folder that they share, without its suffix if it can be."""
    whole = [Path(os.path.abspath(path)) for path in paths]
    shared = os.path.commonpath([path.parent for path in whole])
    below = [path.relative_to(shared) for path in whole]
    stems = [uncompressed(path).with_suffix("") for path in below]
    counts = Counter(stems)
    return [(stem if counts[stem] == 1 else path).as_posix() for stem, path in zip(stems, below, strict=True)]


def _walk(folder: str) -> Iterator[Path]:
    """Everything below the folder that is not hidden. A link to a folder is listed but not followed: it may loop."""
    try:
        entries = [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error
    for entry in entries:
        yield from _walk(entry.path) if entry.is_dir(follow_symlinks=False) else [Path(entry.path)]


def _is_document(path: Path) -> bool:
    name = uncompressed(path)
    return name.suffix.lower() in _DOCUMENT_SUFFIXES and name.stem.lower() not in _NOT_ARTICLES and path.is_file()
