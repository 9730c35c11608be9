"""Parquet, a few rows at a time."""

from collections.abc import Iterator

from minilrp.errors import InputError
from minilrp.text.readers.columns import Columns
from minilrp.text.readers.example import Row
from minilrp.text.readers.sources import Source, first_line


def read_parquet(source: Source, columns: Columns) -> Iterator[Row]:
    import pyarrow.parquet

    with source.open() as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            schema = table.schema_arrow
            names = tuple(schema.names)
            # Columns such as images and embeddings stay on the disk.
            wanted = [field.name for field in schema if "string" in str(field.type) or columns.roles([field.name])]
            columns.layout(names, str(source))  # a refusal names the file, even if it has no row
            batches = table.iter_batches(batch_size=64, columns=wanted, use_threads=False)
            for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
                yield Row(f"{source}, row {number}", names, [row.get(name) for name in names])
        except (pyarrow.ArrowException, UnicodeError) as error:
            raise InputError(f"{source}: not a readable Parquet file ({first_line(error)})") from error
