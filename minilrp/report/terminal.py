"""Results as text. The stream decides on colour and width; nothing is written to it."""

import os
import shutil
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import TextIO

import numpy as np

from minilrp.attribution.explanation import Explanation
from minilrp.validation.result import Validation
from minilrp.validation.statistics import Table

from . import wording
from .safe import printable
from .shading import peaks, shades, strongest

_BOLD, _DIM = "1", "2"
_FOR, _AGAINST = (230, 223, 222, 215, 208), (195, 153, 117, 75, 33)  # of the 256 colours, faint to strong
_PIPE_WIDTH = 120
_LONGEST_WORD = 24
_MOST_TOKENS_PAINTED = 1000  # a longer article would push all else off the screen


class _Screen:
    def __init__(self, stream: TextIO) -> None:
        live = stream.isatty()
        self.coloured = live and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self.width = shutil.get_terminal_size().columns if live else _PIPE_WIDTH

    def styled(self, text: str, code: str) -> str:
        return f"\x1b[{code}m{text}\x1b[0m" if self.coloured else text

    def shaded(self, text: str, shade: float) -> str:
        ramp = _FOR if shade > 0 else _AGAINST
        step = round(abs(shade) * len(ramp))
        return self.styled(text, f"38;5;16;48;5;{ramp[step - 1]}") if step else text

    def paragraph(self, text: str, label: str = "") -> str:
        indent = " " * len(label)
        return textwrap.fill(_line(text), self.width, initial_indent=label, subsequent_indent=indent)

    def grid(self, rows: Sequence[Sequence[str]]) -> str:
        """A header and its rows: the first column to the left, the others to the right."""
        safe = [list(map(_line, row)) for row in rows]
        first, *widths = (max(map(_width, column)) for column in zip(*safe, strict=True))
        header, *lines = (
            "  ".join([name + _padding(name, first), *(_padding(c, w) + c for c, w in zip(cells, widths, strict=True))])
            for name, *cells in safe
        )
        return "\n".join([self.styled(header, _DIM), *lines])


def _line(text: str) -> str:
    """A user's text, which can neither command the terminal nor start a line of its own."""
    return printable(" ".join(text.split()))


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def _padding(text: str, width: int) -> str:
    return " " * (width - _width(text))


def explanation_view(e: Explanation, stream: TextIO) -> str:
    """The summary, then a line for each of its words with the strongest evidence for and against it."""
    screen = _Screen(stream)
    heading = screen.styled(_line(f"{e.id}: explained by {e.method}" if e.id else f"Explained by {e.method}"), _BOLD)
    parts = [f"{heading}\n{screen.paragraph(wording.amount_read(e))}", screen.paragraph(e.text)]
    if screen.coloured and len(e.source) <= _MOST_TOKENS_PAINTED:
        parts.append(_painted_article(e, screen))
    return "\n\n".join([*parts, _evidence(e, screen)])


def _painted_article(e: Explanation, screen: _Screen) -> str:
    key = f"{screen.shaded('for', 1)} or {screen.shaded('against', -1)}"
    lines, used = [f"The article, each token at its strongest {key} a word:", ""], 0
    pieces = wording.pieces(e.article, e.source_spans)
    for gap, piece, shade in zip(pieces[:-1:2], pieces[1::2], peaks(shades(e.relevance), 0), strict=True):
        space, token = " " * bool(gap and used), _line(piece)
        if used and used + _width(space + token) > screen.width:
            lines.append("")
            space, used = "", 0
        lines[-1] += space + screen.shaded(token, shade)
        used += _width(space + token)
    return "\n".join(lines)


def _evidence(e: Explanation, screen: _Screen) -> str:
    labels = ["word", *map(_line, wording.word_labels(e))]
    numbers = ["#", *map(str, range(len(e.summary)))]
    copied = [""] * len(labels) if e.copied is None else ["copied  ", *(f"{share:6.0%}  " for share in e.copied)]
    widest = min(max(map(_width, labels)), _LONGEST_WORD)
    header, *leads = (
        f"{number:>{len(numbers[-1])}}  {label}{_padding(label, widest)}  {share}"
        for number, label, share in zip(numbers, labels, copied, strict=True)
    )
    room = screen.width - len(header)
    for_room = room * 3 // 5

    def listed(row: np.ndarray, positions: list[int], width: int) -> str:
        """As many as fit, and at least one; padded to the width."""
        shown, used = "", 0
        for position, shade in zip(positions, shades(row)[positions], strict=True):
            token, value = _line(e.source[position]), f"@{position} {row[position]:+.2g}  "
            if shown and used + _width(token + value) > width:
                break
            shown += screen.shaded(token, shade) + screen.styled(value.rstrip(), _DIM) + "  "
            used += _width(token + value)
        return shown + " " * (width - used)

    lines = [screen.styled(f"{header}{'for (token@position)  ':<{max(for_room, 0)}}against", _DIM)]
    for lead, row in zip(leads, e.relevance, strict=True):
        supporting, opposing = strongest(row, 4)
        lines.append((lead + listed(row, supporting, for_room) + listed(row, opposing, room - for_room)).rstrip())
    return "\n".join(lines)


def verdict_line(v: Validation, stream: TextIO) -> str:
    e = v.explanation
    verdict = _Screen(stream).shaded(v.verdict, 0 if v.truthful else 0.6) + _padding(v.verdict, len("not shown"))
    falls = f"fall {v.score.fall:z5.2f} (random {v.random_falls.mean():z.2f})"
    read = f"read {len(e.source):,} of {e.total_tokens:,} tokens"
    return f"{verdict}  p = {v.p_value:.3f}  {falls}  {read}  {_line(e.id)}".rstrip()


def validation_view(v: Validation, stream: TextIO) -> str:
    """The verdict, the deletion curves as a table, the methods side by side, the summaries and the counterfactuals."""
    screen, e = _Screen(stream), v.explanation
    heading = screen.styled(_line(f"{e.id}: {v.verdict}" if e.id else f"Verdict: {v.verdict}"), _BOLD)
    words = f"{wording.meaning(v)} {wording.finding(v)}"
    curves = [[name, *map("{:z.2f}".format, v.curves[order])] for order, name in wording.ORDER_NAMES.items()]
    parts = [
        f"{heading}\n{screen.paragraph(words)}\n{screen.paragraph(wording.amount_read(e))}",
        screen.grid([["fall after deleting", *map(wording.percent, v.shares)], *curves]),
    ]
    if len(v.scores) > 1:
        scores = [
            [method, f"{s.fall:z.2f}", f"{s.area:z.2f}", f"{s.p_value:.3f}", "yes" if s.truthful else "not shown"]
            for method, s in v.scores.items()
        ]
        parts.append(screen.grid([["method", "fall", "area", "p", "truthful"], *scores]))
    if v.rewritten:
        tested = v.shares.tolist().index(v.tested_share)
        texts = {"nothing": e.text} | {name: v.rewritten[o][tested].text for o, name in wording.ORDER_NAMES.items()}
        title = screen.styled(f"The summary after deleting {wording.percent(v.tested_share)}", _BOLD)
        lines = (screen.paragraph(text or "(empty)", f"{name:<17}") for name, text in texts.items())
        parts.append("\n".join([title, *lines]))
    if v.counterfactuals:
        notes = (screen.paragraph(each.note, f"{each.word:>3}  ") for each in v.counterfactuals)
        parts.append("\n".join([screen.styled("Counterfactuals", _BOLD), *notes]))
    return "\n\n".join(parts)


def table_view(table: Table, stream: TextIO) -> str:
    screen, columns = _Screen(stream), wording.columns(table)
    rows = [[row, *(" ".join(wording.cell(table, row, column)) for column in columns)] for row in table.rows]
    parts = screen.styled(_line(table.title), _BOLD), screen.grid([["", *columns], *rows]), screen.paragraph(table.note)
    return "\n".join(filter(None, parts))
