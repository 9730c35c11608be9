"""Turn the tags, escapes and separators of prepared data sets back into ordinary text."""

import html
import html.entities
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
_SEPARATORS = {"NEWLINE_CHAR": "\n", "|||||": "\n\n", "story_separator_special_tag": "\n\n"}  # Multi-News
_HTML_TAGS = {
    "br": "\n",
    **dict.fromkeys(["p", "div", "li", "ul", "ol", "blockquote", "h1", "h2", "h3", "h4"], "\n\n"),
    **dict.fromkeys(["a", "b", "i", "u", "em", "strong", "span"], ""),
}
_HTML_TAG = re.compile(
    rf"""</?({"|".join(_HTML_TAGS)})(?:\s++[\w-]++=(?:"[^"<>]*+"|'[^'<>]*+'))*+\s*+/?>""", re.IGNORECASE | re.ASCII
)
# Only whole entities: html.unescape alone would also change the "&copy=1" of an address.
_ENTITY = re.compile(r"&(?:#\d{1,7};|#[xX][\da-fA-F]{1,6};|(\w{2,32};))", re.ASCII)


def plain_text(text: str) -> str:
    """Each tagged sentence gets its own line. Sentence tags count only if they wrap the whole text."""
    text = _COLOUR_CODE.sub("", text).strip()
    for tag in "stST":
        if text.startswith(f"<{tag}>") and text.endswith(f"</{tag}>"):
            text = "\n".join(filter(None, map(str.strip, re.split(f"</?{tag}>", text))))
    for separator, line_break in _SEPARATORS.items():
        if separator in text:
            text = line_break.join(part.strip(" ") for part in text.split(separator))
    text = _ENTITY.sub(_character, _HTML_TAG.sub(lambda tag: _HTML_TAGS[tag[1].lower()], text))
    if any(hint in text for hint in _HINTS):
        text = _ESCAPE.sub(lambda escape: _ESCAPES[escape[0].lower()], text)
    return text.replace("\\/", "/").replace("\\*", "*").strip()


def _character(entity: re.Match[str]) -> str:
    return html.entities.html5.get(entity[1], entity[0]) if entity[1] else html.unescape(entity[0])
