"""From falls to a verdict. It is about the maps alone, and says nothing of whether the summary is true."""

import numpy as np

from .result import INFORMATIVE, NOT_SHOWN, OBVIOUS, Lead

LEVEL = 0.05
LEAST_FALL = 0.1  # the words become about a tenth less likely
_ROUNDING = 1e-6
_SUBSETS = 3999


def p_values(fall: np.ndarray | float, random_falls: np.ndarray) -> np.ndarray:
    """One-sided, against the first axis. A tie, or a lead that rounding could give, counts against the map."""
    return (1 + (~(fall > random_falls + _ROUNDING)).sum(0)) / (1 + len(random_falls))


def is_truthful(fall: float, p_value: float) -> bool:
    return bool(p_value <= LEVEL and fall >= LEAST_FALL)


def lead_over(falls: np.ndarray, control: np.ndarray) -> Lead:
    """The mean paired difference, with the 95% interval that belongs to the sign-flip test (Hartigan, 1969).

    The interval is the middle of the means of random subsets. It lies above zero exactly when the one-sided test
    passes at 2.5%, which is the level shared between the two forms. Under six words, no outcome is that rare.
    """
    gaps = np.asarray(falls - control, float)
    subsets = np.random.default_rng(0).random((_SUBSETS, len(gaps))) < 0.5
    sizes, sums = subsets.sum(1), np.einsum("sw,w->s", subsets, gaps)
    means = np.sort(sums[sizes > 0] / sizes[sizes > 0])
    outside = round((_SUBSETS + 1) * LEVEL / 2) - 1 - int((sizes == 0).sum())  # an empty subset tells for neither side
    if outside < 0:
        return Lead(float(gaps.mean()), None, None)
    return Lead(float(gaps.mean()), float(means[outside]), float(means[-1 - outside]))


def verdict_of(truthful: bool, leads: dict[str, Lead]) -> str:
    """Where no control applies, chance is all that a map made without the model could reach."""
    if not truthful:
        return NOT_SHOWN
    beaten = [lead.low is not None and lead.low > _ROUNDING for lead in leads.values()]
    return INFORMATIVE if any(beaten) or not leads else OBVIOUS
