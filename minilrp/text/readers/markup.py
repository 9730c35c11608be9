"""Turn the sentence tags and Penn Treebank escapes of prepared data sets back into ordinary text."""

import re

_ESCAPES = {
    "-lrb-": "(",
    "-rrb-": ")",
    "-lsb-": "[",
    "-rsb-": "]",
    "-lcb-": "{",
    "-rcb-": "}",
    "``": '"',
    "''": '"',
    "`": "'",
}
_ESCAPE = re.compile(rf"(?<!\S)(?:{'|'.join(_ESCAPES)})(?!\S)", re.IGNORECASE | re.ASCII)
_COLOUR_CODE = re.compile(r"\x1b\[[0-9;]*+m")  # left by a program that thought it wrote to a terminal
# Few texts have an escape, and looking for these is many times quicker than the pattern.
_HINTS = ("b-", "B-", "`", "''")


def plain_text(text: str) -> str:
    """Each tagged sentence gets its own line. Tags count only if they wrap the whole text."""
    text = _COLOUR_CODE.sub("", text).strip()
    for tag in ("s", "t"):
        if text.startswith(f"<{tag}>") and text.endswith(f"</{tag}>"):
            text = "\n".join(filter(None, map(str.strip, re.split(f"</?{tag}>", text))))
    if any(hint in text for hint in _HINTS):
        text = _ESCAPE.sub(lambda escape: _ESCAPES[escape[0].lower()], text)
    return text.replace("\\/", "/").replace("\\*", "*") if "\\" in text else text
