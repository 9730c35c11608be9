"""Read articles and their summaries from the files that people have."""

from minilrp.text.readers.example import Example
from minilrp.text.readers.formats import FORMATS
from minilrp.text.readers.reader import Reader, read
from minilrp.text.readers.vocab_file import read_vocabulary

__all__ = ["FORMATS", "Example", "Reader", "read", "read_vocabulary"]
