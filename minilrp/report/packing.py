"""A result as the page carries it. `assets/unpack.js` is the other end."""

import base64
import json
import zlib
from typing import Any

import numpy as np

from minilrp.attribution.explanation import Explanation
from minilrp.validation.result import Validation

from . import wording
from .shading import shades, strongest

_LISTED = 5
_OPENING = 160  # characters of a summary in the list of texts


def pack(result: Explanation | Validation) -> str:
    """Base64 of a zlib stream: one line of JSON, then each map's shades, a signed byte a cell."""
    e = _explanation(result)
    maps = {e.method: e.relevance} | {
        name: rows
        for name, rows in ({"attention": e.attention} | e.beside).items()
        if name != e.method and rows is not None
    }
    fields = _explained(e) | {"maps": list(maps), "test": _tested(result) if isinstance(result, Validation) else None}
    cells = (np.rint(127 * shades(rows)).astype(np.int8).tobytes() for rows in maps.values())
    line = json.dumps(fields, separators=(",", ":"), allow_nan=False).encode()
    return base64.b64encode(zlib.compress(b"".join([line, b"\n", *cells]))).decode()


def listing(result: Explanation | Validation) -> dict[str, Any]:
    """The result's row in the list of texts."""
    e = _explanation(result)
    row = {"id": e.id, "summary": e.text[:_OPENING], "read": len(e.source), "total": e.total_tokens}
    if isinstance(result, Validation):
        row |= {"verdict": result.verdict, "p": _short(result.p_value), "fall": _short(result.score.fall)}
    return row


def _explanation(result: Explanation | Validation) -> Explanation:
    return result.explanation if isinstance(result, Validation) else result


def _short(values: Any) -> Any:
    """A number or a row of them, to four digits."""
    return [float(f"{value:.4g}") for value in values] if np.ndim(values) else float(f"{values:.4g}")


def _each_short(rows: dict[str, np.ndarray]) -> dict[str, list[float]]:
    return {name: _short(row) for name, row in rows.items()}


def _explained(e: Explanation) -> dict[str, Any]:
    # Text is cut here, because JavaScript counts UTF-16 units where spans count code points.
    return {
        "method": e.method,
        "article": wording.pieces(e.article, e.source_spans),
        "summary": wording.pieces(e.text, e.summary_spans),
        "read": wording.amount_read(e),
        "partial": len(e.source) < e.total_tokens,
        "against": {int(word): rival for word, rival in e.against.items()},
        "evidence": [
            [list(zip(side, _short(row[side]), strict=True)) for side in strongest(row, _LISTED)] for row in e.relevance
        ],
        "copied": None if e.copied is None else _short(e.copied),
        "ledger": e.ledger
        and {
            "start": _short(e.ledger.start),
            "entries": _each_short(e.ledger.entries),
            "routes": _each_short(e.ledger.routes),
        },
    }


def _tested(v: Validation) -> dict[str, Any]:
    figures = v.figures()
    return {name: figures[name] for name in ("verdict", "truthful", "shares", "rewritten", "counterfactuals")} | {
        "meaning": wording.meaning(v),
        "finding": " ".join(wording.findings(v)),
        "average": v.average,
        "deletion": v.deletion,
        "testedShare": v.tested_share,
        "orders": wording.ORDER_NAMES,
        "curves": _each_short(v.curves),
        "randomFalls": _short(v.random_falls),
        "words": list(map(int, v.words)),
        "wordFalls": _short(v.score.word_falls),
        "wordPs": _short(v.score.word_p_values),
        "scores": [
            [method, score.truthful, *_short([score.fall, score.least_fall, score.area, score.p_value])]
            for method, score in v.scores.items()
        ],
    }
