"""What `validate` returns. A fall is a drop in log-probability, a mean over the tested words."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minilrp.attribution.explanation import Explanation

LEVEL = 0.05
ORDERS = ("most", "least", "random")


@dataclass(frozen=True, eq=False)
class Score:
    """How one method's maps of one text stood the test."""

    importance: np.ndarray  # [source tokens]: the maps' average
    most: np.ndarray  # [shares]: the fall when the most important tokens are deleted
    least: np.ndarray  # [shares]: likewise, the least important
    fall: float  # `most` at the tested share
    least_fall: float
    area: float  # between the two curves, over the range of the shares: their mean gap
    p_value: float  # of `fall` among the random deletions
    word_falls: np.ndarray  # [tested words]: each word's fall when its own map chooses
    word_p_values: np.ndarray  # [tested words]

    @property
    def truthful(self) -> bool:
        return bool(self.p_value <= LEVEL)


@dataclass(frozen=True, eq=False)
class Rewritten:
    """The summary that the model writes after a deletion."""

    text: str
    rouge: float  # ROUGE-L F1 against the explained summary
    unknown: float  # the share of <unk>


@dataclass(frozen=True, eq=False)
class Counterfactual:
    """Without the source tokens at `deleted`, the model writes `instead` as summary word number `word`."""

    word: int
    deleted: list[int]  # empty if none was found
    instead: str | None  # None if none was found; "</s>" if the summary would end
    note: str  # the finding in plain words

    @property
    def found(self) -> bool:
        return self.instead is not None


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    explanation: Explanation
    words: list[int]  # the summary words that were tested
    average: str
    deletion: str
    shares: np.ndarray  # of the source tokens, growing
    tested_share: float  # the one that the verdict rests on
    scores: dict[str, Score]  # by method: the explanation's own first, then those that stand beside it
    random: np.ndarray  # [shares]: the fall when random tokens are deleted
    random_falls: np.ndarray  # [random deletions], at the tested share
    rewritten: dict[str, list[Rewritten]]  # for each of ORDERS, one a share; empty if not asked for
    counterfactuals: list[Counterfactual] = field(default_factory=list)

    @property
    def score(self) -> Score:
        return self.scores[self.explanation.method]

    @property
    def truthful(self) -> bool:
        return self.score.truthful

    @property
    def p_value(self) -> float:
        return self.score.p_value

    @property
    def verdict(self) -> str:
        return "truthful" if self.truthful else "not shown"

    @property
    def curves(self) -> dict[str, np.ndarray]:
        return dict(zip(ORDERS, (self.score.most, self.score.least, self.random), strict=True))

    @property
    def copied(self) -> np.ndarray:
        """[tested words]: whether most of p(word) was copied or, without a pointer, whether the article has it."""
        e = self.explanation
        return (np.isin(e.summary, e.source) if e.copied is None else e.copied > 0.5)[self.words]

    def figures(self) -> dict[str, Any]:
        """All but the maps, as plain values. `minilrp.validation.corpus.overview` sums up many of these."""
        e = self.explanation
        return {
            "id": e.id,
            "method": e.method,
            "verdict": self.verdict,
            "truthful": self.truthful,
            "p_value": self.p_value,
            "summary": e.text,
            "tokens_read": len(e.source),
            "total_tokens": e.total_tokens,
            "shares": self.shares.tolist(),
            "random": self.random.tolist(),
            "copied": self.copied.tolist(),
            "scores": {
                method: {
                    name: np.asarray(value).tolist() for name, value in vars(score).items() if name != "importance"
                }
                | {"truthful": score.truthful}
                for method, score in self.scores.items()
            },
            "rewritten": {order: [vars(each) for each in texts] for order, texts in self.rewritten.items()},
            "counterfactuals": [vars(each) for each in self.counterfactuals],
        }

    def _repr_html_(self) -> str:
        from minilrp.report.page import notebook_view  # a notebook asks the object itself, from a floor above

        return notebook_view(self)

    def __repr__(self) -> str:
        return f"<Validation of {self.explanation.method}: {self.verdict}, p = {self.p_value:.3f}>"
