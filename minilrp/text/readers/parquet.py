"""Parquet, a few rows at a time."""

from collections.abc import Iterator

from minilrp.errors import InputError
from minilrp.text.readers.columns import Columns
from minilrp.text.readers.example import Record
from minilrp.text.readers.sources import Source, first_line


def read_parquet(source: Source, columns: Columns) -> Iterator[Record]:
    import pyarrow.parquet

    with source.open() as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            names = table.schema_arrow.names
            layout = columns.layout(names, str(source))
            wanted = [names[index] for index in set(layout) if index is not None]
            batches = table.iter_batches(batch_size=64, columns=wanted, use_threads=False)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield layout.record([row.get(name) for name in names], f"{source}, row {number}")
        except (pyarrow.ArrowException, UnicodeError) as error:
            raise InputError(f"{source}: not a readable Parquet file ({first_line(error)})") from error
