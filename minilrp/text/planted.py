"""A generated corpus in which the evidence for each fact of a summary is known.

Every article names a winner and a venue, and half name the day of the final. Other sentences name other people,
cities and days, so that only the words before a name tell whether it is the fact.
"""

import random
from dataclasses import dataclass
from typing import NamedTuple

from minilrp.text.readers import Example


@dataclass(frozen=True)
class PlantedExample(Example):
    """`evidence` maps the index of each fact word in the summary to its only index in the article."""

    summary: str
    evidence: dict[int, int]


class _Kind(NamedTuple):
    words: str
    facts: tuple[str, ...]
    distractors: tuple[str, ...]
    restated: str


_PERSON = _Kind(
    words="alice bruno carla dmitri elena farid greta hugo ingrid jonas keiko liam maya nadia omar priya",
    facts=(
        "the cup went to champion {} .",
        "fans cheered for winner {} .",
        "a medal was given to victor {} .",
    ),
    distractors=(
        "reporters spoke with coach {} .",
        "the whistle belonged to referee {} .",
        "tickets were sold by steward {} .",
        "a bus waited for driver {} .",
    ),
    restated="{} took first place",
)
_CITY = _Kind(
    words="athens berlin cairo dublin geneva havana lagos lima lisbon madrid nairobi oslo paris quito rome seoul",
    facts=(
        "the race was held in {} .",
        "runners lined up in {} .",
        "organisers staged everything in {} .",
    ),
    distractors=(
        "some visitors flew from {} .",
        "the band came from {} .",
        "one sponsor is moving towards {} .",
        "a late train left {} .",
    ),
    restated="at the {} games",
)
_DAY = _Kind(
    words="monday tuesday wednesday thursday friday saturday sunday",
    facts=(
        "the final was run on {} .",
        "the contest ended on {} .",
    ),
    distractors=(
        "roads stay closed until {} .",
        "shops have been busy since {} .",
        "tents must go before {} .",
    ),
    restated="last {}",
)

_FILLER_SUBJECTS = """
    bakers builders children cooks dancers doctors farmers fishermen gardeners guards guests nurses painters
    parents pilots poets sailors singers students tailors teachers tourists traders volunteers waiters writers
"""
_FILLER_VERBS = """
    admired borrowed bought brought carried cleaned collected counted delivered dropped found hid lost mended
    moved noticed ordered packed painted photographed shared sorted stacked washed wanted wrapped
"""
_FILLER_QUALITIES = """
    blue bright broken brown cheap dusty green grey heavy huge narrow new old orange plain purple red round
    shiny small soft striped tall wet white wooden yellow
"""
_FILLER_OBJECTS = """
    bags balloons banners barrels baskets benches bicycles blankets boats books boots bottles boxes cameras
    candles chairs coats cups drums fences flags flowers hats kites ladders lamps maps plates ropes tables
"""
_FILLER = [words.split() for words in (_FILLER_SUBJECTS, _FILLER_VERBS, _FILLER_QUALITIES, _FILLER_OBJECTS)]
_MIN_TOKENS = 40


def generate(count: int, seed: int) -> list[PlantedExample]:
    """`count` articles of 40 to 70 tokens, with their summaries. The same seed gives the same corpus."""
    generator = random.Random(seed)
    return [_example(f"planted-{seed}-{number}", generator) for number in range(count)]


def _example(name: str, generator: random.Random) -> PlantedExample:
    sentences, restated, facts = [], [], []
    for kind in (_PERSON, _CITY, _DAY):
        fact, distractor = generator.sample(kind.words.split(), 2)
        sentences.append(generator.choice(kind.distractors).format(distractor))
        if kind is not _DAY or generator.random() < 0.5:
            sentences.append(generator.choice(kind.facts).format(fact))
            restated.append(kind.restated.format(fact))
            facts.append(fact)

    length = generator.randint(_MIN_TOKENS, _MIN_TOKENS + 15)
    while sum(len(sentence.split()) for sentence in sentences) < length:
        sentences.append(" ".join([*map(generator.choice, _FILLER), "."]))
    generator.shuffle(sentences)

    article, summary = " ".join(sentences), " ".join([*restated, "."])
    evidence = {summary.split().index(fact): article.split().index(fact) for fact in facts}
    return PlantedExample(name, article, summary, evidence)
