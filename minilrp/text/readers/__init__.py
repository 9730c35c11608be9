"""Read articles and their summaries from the files that people have."""

from minilrp.text.readers.example import Example
from minilrp.text.readers.reader import Reader, read

__all__ = ["Example", "Reader", "read"]
