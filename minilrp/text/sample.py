"""A news-like article for a first run. Its town, people and events are made up."""

from pathlib import Path

SAMPLE = Path(__file__).with_name("sample.txt")
