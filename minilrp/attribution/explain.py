"""`explain`: one map for each word of a summary."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minilrp.engine.inspection import Inspection
from minilrp.engine.ledger import Ledger
from minilrp.errors import InputError, NonFiniteError, check_range
from minilrp.models.lstm.batch import Ids
from minilrp.models.lstm.model import Summarizer
from minilrp.models.lstm.reading import Reading, as_list, summary_words
from minilrp.text.detokenizer import Written, detokenize
from minilrp.text.tokenizer import tokenize, tokenize_with_offsets

from .explanation import Explanation
from .method import Case, Maps, Method
from .methods import MethodLike, find_method
from .propagation import CUSTOM, Propagation


def explain(
    model: Summarizer,
    article: str | Sequence[str],
    summary: str | Sequence[str] | None = None,
    method: MethodLike = "lrp",
    max_source: int | None = None,
    *,
    beside: MethodLike | Sequence[MethodLike] = (),
    cut_attention: bool = False,
    against: Mapping[int, str] | None = None,
    **decoding: Any,
) -> Any:
    """An Explanation of the model's own summary, or of the given one as it stands; for a list of articles, a list.

    `against={3: "paris"}` makes word 3's map answer "why this word and not paris". `beside` names other methods
    whose maps are kept for comparison. `decoding` is as for `summarize`.
    """
    chosen, readings = find_method(method, cut_attention), model.read(article, max_source)
    prepared, others = chosen.prepare(model), Comparison(model, beside, chosen.name)
    summaries = _summaries(model, readings, summary, decoding)

    def explain_one(n: int) -> Explanation:
        reading, (ids, words, text) = readings[n], summaries[n]
        case = Case(prepared, reading.ids, ids)
        maps = checked_maps(chosen, case)
        rivals = {word: _rival(word, rival, len(ids), chosen) for word, rival in (against or {}).items()}
        for word, rival in rivals.items():
            maps = _contrast(maps, chosen, case, word, model.summary_ids([rival], reading))
        shown = detokenize(words, reading.article) if text is None else Written(text, tokenize_with_offsets(text).spans)
        return Explanation(
            method=chosen.name,
            article=reading.article,
            source=reading.words,
            source_spans=tokenize_with_offsets(reading.article, len(reading.words)).spans,
            total_tokens=reading.total,
            text=shown.text,
            summary=words,
            summary_spans=shown.spans,
            relevance=maps.relevance,
            attention=case.attention,
            ledger=maps.ledger,
            copied=case.copied,
            against=rivals,
            beside=others.maps(reading.ids, ids),
        )

    explanations = model.ops.spread(explain_one, range(len(readings)))
    return explanations[0] if isinstance(article, str) else explanations


class Comparison:
    """Methods that stand beside the one named `own`."""

    def __init__(self, model: Summarizer, methods: MethodLike | Sequence[MethodLike], own: str = "") -> None:
        listed: Any = methods if isinstance(methods, list | tuple) else [methods]
        found = map(find_method, listed)
        self.prepared = [(method, method.prepare(model)) for method in found if method.name != own or own == CUSTOM]
        names = [own, *(method.name for method, _ in self.prepared)]
        if len(set(names)) < len(names):
            raise InputError("methods that stand side by side need distinct names: use Propagation(rules, name=...)")

    def maps(self, source: Ids, summary: Ids) -> dict[str, np.ndarray]:
        return {
            method.name: checked_maps(method, Case(model, source, summary)).relevance for method, model in self.prepared
        }


def inspect(
    model: Summarizer,
    article: str,
    word: int,
    summary: str | None = None,
    method: MethodLike = "lrp",
    max_source: int | None = None,
    **decoding: Any,
) -> Inspection:
    """The inside of the walk that makes the map of summary word number `word`."""
    chosen, readings = find_method(method), model.read(article, max_source)
    if not isinstance(chosen, Propagation):
        raise InputError(f"{chosen.name} propagates no relevance, so there is nothing to inspect")
    ids = _summaries(model, readings, summary, decoding)[0][0]
    check_range("word", word, 0, len(ids) - 1)
    case = Case(chosen.prepare(model), readings[0].ids, ids)
    inspection = chosen.walk(case, slice(word, word + 1), inspect=True).inspection
    assert inspection is not None
    return inspection


def checked_maps(method: Method, case: Case) -> Maps:
    maps = method(case)
    if not np.isfinite(maps.relevance).all():
        case.tape.check_outputs()
        raise NonFiniteError(f"the map of {method.name} is not finite")
    return maps


def _summaries(
    model: Summarizer, readings: list[Reading], given: str | Sequence[str] | None, decoding: dict[str, Any]
) -> list[tuple[Ids, list[str], str | None]]:
    """The ids, the words and, if it was given, the text of each summary."""
    search = model.config.decoding.overridden(**decoding)
    if given is not None:
        triples = zip(summary_words(given, len(readings)), readings, as_list(given), strict=True)
        return [(model.summary_ids(words, reading), words, text) for words, reading, text in triples]
    written = model.write([reading.ids for reading in readings], search)
    if not all(map(len, written)):
        raise InputError("the model wrote an empty summary, so there is nothing to explain; raise min_words")
    return [(ids, model.vocabulary.decode(ids, r.extra), None) for ids, r in zip(written, readings, strict=True)]


def _rival(word: int, text: str, length: int, method: Method) -> str:
    check_range("the word that is set against another", word, 0, length - 1)
    if not method.tells_words_apart:
        raise InputError(f"{method.name} gives every word in one place the same map, so it cannot contrast two")
    if len(tokens := tokenize(text)) != 1:
        raise InputError(f"a word can be set against one token, but {text!r} has {len(tokens)}")
    return tokens[0]


def _contrast(maps: Maps, method: Method, case: Case, word: int, rival: Ids) -> Maps:
    """Takes from one word's map the map that the rival would have in its place."""
    other = checked_maps(method, Case(case.model, case.source, np.append(case.summary[:word], rival)))

    def less(pair: Sequence[np.ndarray]) -> np.ndarray:
        rows = pair[0].copy()
        rows[word] -= pair[1][-1]
        return rows

    ledger = maps.ledger and other.ledger and Ledger.combined(less, [maps.ledger, other.ledger])
    return Maps(less([maps.relevance, other.relevance]), ledger)
