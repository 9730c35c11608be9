"""How a page, a figure or a table says that minilrp wrote it, so that a later run may replace it.

A mark counts only where minilrp puts it. A thesis that includes a figure holds that figure's mark too.
"""

import mmap
import re
from pathlib import Path

FIGURE_METADATA = {".png": {"Software": "minilrp"}, ".svg": {"Creator": "minilrp"}, ".pdf": {"Creator": "minilrp"}}

_MARKS = {
    ".html": rb'<!doctype html>\n<html lang="en">\n<head>\n(<meta [^>]*>\n)*'
    rb'(<meta name="generator" content="minilrp">|<link rel="icon" href="data:,">\n<title>minilrp</title>)',  # or 0.1.0
    # A spreadsheet or pandas that saves the table again drops the quotes.
    ".csv": rb'\xef\xbb\xbf"id","model","method"(,"\w+")+,"relevance"(,"relevance_[^"]*")*\r\n',
    ".png": rb"\x89PNG.{33}tEXtSoftware\0minilrp",
    # Drawing programs keep the metadata, but not Matplotlib's first lines. In 0.1.0 only the caption was a mark.
    ".svg": rb"<\?xml [^>]*>\n<!DOCTYPE svg [^>]*>\n<svg [^>]*>\n <metadata>"
    rb"(.{0,600}<dc:title>minilrp</dc:title>|.*<!-- Colour: share of the row's largest value, on a square-root scale)",
    # Annotations are appended, with an end mark of their own.
    ".pdf": rb"%PDF-1\.\d\n%\xac\xdc \xab\xba\n(?!.*%%EOF.*%%EOF).*/Creator \(minilrp\)",
}


def is_marked(path: Path) -> bool:
    """Whether this file, which must not be empty, is minilrp's."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return bool(re.match(_MARKS[path.suffix.lower()], content, re.DOTALL))
