"""What the figures share: colours, and labels that stay text."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, LinearSegmentedColormap, Normalize
from matplotlib.figure import FigureBase

from .safe import printable
from .shading import AGAINST, FOR, shades
from .wording import Terms

AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
DIVERGING = LinearSegmentedColormap.from_list("evidence", ["#0b4a94", AGAINST, "white", FOR, "#9c4300"], 255)
LIGHT_DIVERGING = LinearSegmentedColormap.from_list("evidence behind text", [AGAINST, "white", FOR], 255)


def labels(texts: Sequence[str], longest: int = 28) -> list[str]:
    """Each on one line, with what the font cannot draw spelled out as an escape."""
    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    lines = (printable(" ".join(text.split())) for text in texts)
    drawn = ("".join(c if font.get_char_index(ord(c)) else ascii(c)[1:-1] for c in line) for line in lines)
    return [line if len(line) <= longest else f"{line[: longest - 1]}…" for line in drawn]


def colour_bar(panel: FigureBase, colours: Colormap, t: Terms, **place: Any) -> None:
    bar = panel.colorbar(ScalarMappable(Normalize(-1, 1), colours), **place)
    shares = np.array([-1, -0.25, 0, 0.25, 1])
    bar.set_ticks(shades(shares).tolist(), labels=[f"{share:.0%}" for share in shares], size=7)
    bar.set_label("lowers – raises" if t.is_number else "against – for", size=7, labelpad=2)
