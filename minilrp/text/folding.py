"""Give text that looks the same the same characters, and remember where each came from."""

import unicodedata

_PLAIN = str.maketrans(
    {
        **dict.fromkeys("‘’‚‛′ʼ´`｀＇", "'"),
        **dict.fromkeys("“”„‟″", '"'),
        **dict.fromkeys("‐‑‒–−", "-"),
        # Ligatures and full-width ASCII. NFKC as a whole would also turn 1½ into 11⁄2.
        **{
            chr(code): unicodedata.normalize("NFKC", chr(code))
            for code in (*range(0xFB00, 0xFB07), *range(0xFF01, 0xFF40), *range(0xFF41, 0xFF5F))
        },
    }
)

# Unicode's own bound for stream-safe text. Normalization sorts marks in quadratic time.
_MAX_MARKS = 30


def fold(chunk: str) -> tuple[str, list[tuple[int, int]]]:
    """Lower-case and compose text that has no spaces, make its quotes plain and drop what is invisible.

    Also returns the span of `chunk` behind each character of the result.
    """
    clusters: list[tuple[str, int, int]] = []  # a character with its marks, start, end
    for position, character in enumerate(chunk):
        if _is_invisible(character):
            continue
        if unicodedata.category(character) == "Cs":  # half a surrogate pair cannot be printed or saved
            character = "\N{REPLACEMENT CHARACTER}"
        for part in unicodedata.normalize("NFD", unicodedata.normalize("NFD", character).translate(_PLAIN).lower()):
            if not (clusters and _attaches(part)):
                clusters.append((part, position, position + 1))
            elif len(clusters[-1][0]) <= _MAX_MARKS:
                clusters[-1] = (clusters[-1][0] + part, clusters[-1][1], position + 1)

    folded, origins = [], []
    for cluster, start, end in clusters:
        composed = unicodedata.normalize("NFC", cluster)
        folded.append(composed)
        if composed == cluster and end > start + 1:  # a mark that did not compose can begin a token of its own
            origins += [(start, start + 1)] + [(start + 1, end)] * (len(composed) - 1)
        else:
            origins += [(start, end)] * len(composed)
    return "".join(folded), origins


def _is_invisible(character: str) -> bool:
    is_variation_selector = "\ufe00" <= character <= "\ufe0f"
    return is_variation_selector or unicodedata.category(character) in ("Cc", "Cf")


def _attaches(character: str) -> bool:
    is_hangul_vowel_or_final = "\u1160" <= character <= "\u11ff"
    return is_hangul_vowel_or_final or unicodedata.category(character).startswith("M")
