"""Data sets that are fetched by name from the Hugging Face Hub."""

from pathlib import Path
from typing import NamedTuple

from minilrp.errors import InputError
from minilrp.text.readers.sources import first_line


class Dataset(NamedTuple):
    repository: str
    splits: dict[str, list[str]]


DATASETS = {
    "cnn_dailymail": Dataset(
        "abisee/cnn_dailymail",
        {
            split: [f"3.0.0/{split}-{shard:05d}-of-{shards:05d}.parquet" for shard in range(shards)]
            for split, shards in (("train", 3), ("validation", 1), ("test", 1))
        },
    ),
}


def fetch(name: str) -> dict[str, list[Path]]:
    """Each split's files, from the hub's own cache once they have been downloaded."""
    if name not in DATASETS:
        raise InputError(f"{name!r} is not a known data set. The data sets are {', '.join(DATASETS)}")
    import huggingface_hub

    repository, splits = DATASETS[name]
    try:
        return {
            split: [Path(huggingface_hub.hf_hub_download(repository, file, repo_type="dataset")) for file in files]
            for split, files in splits.items()
        }
    # The library lets the errors of its HTTP clients through, and which client it uses changes between versions.
    except Exception as error:
        raise InputError(
            f"cannot fetch {repository} from the Hugging Face Hub. Check the connection, "
            f"or copy its Parquet files here and give their path ({first_line(error)})"
        ) from error
