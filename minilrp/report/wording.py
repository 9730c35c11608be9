"""Findings in plain words, the same in every view."""

from minilrp.attribution.explanation import Explanation, Span
from minilrp.validation.result import Validation
from minilrp.validation.statistics import Estimate, Table

ORDER_NAMES = {"most": "most important", "random": "random", "least": "least important"}


def percent(share: float) -> str:
    return f"{100 * share:.4g}%"


def amount_read(e: Explanation) -> str:
    if len(e.source) < e.total_tokens:
        return f"Read the first {len(e.source):,} of {e.total_tokens:,} tokens; --max-source (max_source) reads more."
    return f"Read all {e.total_tokens:,} tokens."


def word_labels(e: Explanation) -> list[str]:
    """What each map explains."""
    return [f"{word} (not {e.against[n]})" if n in e.against else word for n, word in enumerate(e.summary)]


def pieces(text: str, spans: list[Span]) -> list[str]:
    """The text cut into gap, token, gap, ..., gap. Tokens that one character gave rise to show it once."""
    cuts = [0]
    for span in spans:
        cuts += [max(cut, cuts[-1]) for cut in span]
    return [text[start:stop] for start, stop in zip(cuts, [*cuts[1:], None], strict=True)]


def finding(v: Validation) -> str:
    """What the verdict rests on."""
    tried = len(v.random_falls)
    matched = round(v.p_value * (tried + 1)) - 1
    rivals = f"{matched} of {tried}" if matched else f"None of {tried}"
    return (
        f"Deleting the {percent(v.tested_share)} of tokens that {v.explanation.method} ranks highest gives a fall in "
        f"log-probability of {v.score.fall:.2f} a word, against {v.random_falls.mean():.2f} for random tokens. "
        f"{rivals} random deletions did as much (p = {v.p_value:.3f})."
    )


def meaning(v: Validation) -> str:
    if v.truthful:
        return "The model relies on the words that the maps point to, more than chance would give."
    return "The test could not tell these maps from chance. That does not mean that they are false."


def columns(table: Table) -> list[str]:
    return list(dict.fromkeys(column for cells in table.rows.values() for column in cells))


def cell(table: Table, row: str, column: str) -> tuple[str, str]:
    """An estimate and its interval, which may be empty."""
    estimate: Estimate | None = table.rows[row].get(column)
    if estimate is None:
        return "n/a", ""
    number = ("{:.1%}" if column in table.percent else "{:z.2f}").format
    return number(estimate.value), "" if estimate.low is None else f"[{number(estimate.low)}, {number(estimate.high)}]"
