import itertools

import numpy as np
import pytest
from string_match import string_match as reference
from tiny_models import close, random_model, random_text

import minilrp
from minilrp.attribution.controls import string_match
from minilrp.text.sample import SAMPLE
from minilrp.validation.result import Lead
from minilrp.validation.verdict import is_truthful, lead_over, verdict_of

QUICK = {"shares": [], "beside": [], "rewrite": False}


def zero(source, summary):
    return np.zeros((len(summary), len(source)))


@pytest.fixture(scope="module")
def bundled():
    return minilrp.load(device="cpu")


@pytest.fixture(scope="module")
def sample(bundled):
    return minilrp.validate(bundled, SAMPLE.read_text(), counterfactuals=5, **QUICK)


def test_the_string_match_is_the_reference_one():
    for seed in range(20):
        texts = random_text(30, seed, 9).split(), random_text(12, seed + 50, 11).split()
        close(string_match(*texts), reference(*texts))


def test_the_three_verdicts():
    ahead, level, unsure = Lead(1, 0.2, 2), Lead(1, -0.2, 2), Lead(1, None, None)
    assert verdict_of(True, {"source": level, "context": ahead}) == "informative"
    assert verdict_of(True, {"source": level, "context": unsure}) == "obvious"
    assert verdict_of(False, {"source": ahead}) == "not shown"
    assert [is_truthful(*case) for case in ((1, 0.05), (1, 0.075), (0.05, 0.025), (-1, 0.025), (np.nan, 0.025))] == [
        True,
        *[False] * 4,
    ]


def test_a_lead_lies_above_zero_when_the_sign_flip_test_passes():
    signs, passed = np.array(list(itertools.product([-1, 1], repeat=10))), []
    for seed in range(60):
        gaps = np.random.default_rng(seed).normal(0.7, 1, 10)
        p = np.mean(signs @ gaps >= gaps.sum() - 1e-12)
        if abs(p - 0.025) > 0.008:  # the interval draws its subsets
            passed.append(lead_over(gaps, np.zeros(10)).low > 0)
            assert passed[-1] == (p < 0.025)
    assert 10 < sum(passed) < len(passed) - 10
    assert lead_over(np.ones(5), np.zeros(5)) == Lead(1, None, None)


def test_ties_do_not_go_to_the_first_words():
    results = minilrp.validate(random_model(), [random_text(30, n) for n in range(40)], zero, max_words=2, **QUICK)
    assert 11 < np.mean([v.score.deleted for v in results]) < 18


def test_the_context_form_spares_the_words_own_occurrences():
    model, article = random_model(pointer=True), "w5 w6 w7 w8 w6"

    def method(source, summary):
        return [[0, 9, 5, 0, 9]]

    v = minilrp.validate(model, article, method, summary="w6", **QUICK)
    close(v.score.context_falls, model.score(article, "w6") - model.score("w5 w6 <unk> w8 w6", "w6"))
    close(v.controls["context"], model.score(article, "w6") - model.score("<unk> w6 w7 w8 w6", "w6"))


def test_under_the_default_method_cues_take_the_context_form(bundled, sample):
    cues = minilrp.validate(bundled, SAMPLE.read_text(), "cues", **QUICK)
    close(sample.score.context_falls, cues.score.context_falls)
    assert sample.context_method == "cues"
    assert sample.score.context_falls.mean() > 0.85 * sample.controls["context"].mean()
    assert sample.truthful


@pytest.mark.parametrize("method", ["occurrences", "string-match", "random", zero])
def test_a_map_that_never_saw_the_model_is_not_informative(bundled, method):
    assert minilrp.validate(bundled, SAMPLE.read_text(), method, **QUICK).verdict != "informative"


def test_counterfactuals_name_a_real_word_that_the_model_does_write(bundled, sample):
    e, found = sample.explanation, [each for each in sample.counterfactuals if each.found]
    assert len(found) >= 3
    for each in found:
        assert each.instead not in ("<unk>", e.summary[each.word])
        article = " ".join(word for n, word in enumerate(e.source) if n not in each.deleted)
        own, other = (" ".join([*e.summary[: each.word], word]) for word in (e.summary[each.word], each.instead))
        assert bundled.score(article, other)[-1] > bundled.score(article, own)[-1]


def test_rewrites_of_a_given_summary_are_compared_with_the_models_own():
    model, article = random_model(), random_text(30, vocabulary=30)
    own, given = (minilrp.validate(model, article, "random", summary=text, max_words=4) for text in (None, "w5 w6"))
    assert given.undeleted == own.explanation.text != given.explanation.text
    assert [each.rouge for each in given.rewritten["random"]] == [each.rouge for each in own.rewritten["random"]]


def test_evaluate_gives_the_table():
    model, article = random_model(), random_text(30)
    table = minilrp.evaluate(model, [minilrp.Example("a", article, model.summarize(article, max_words=5))], max_words=5)
    assert table.rows["model"]["ROUGE-1"].value == 100
    with pytest.raises(minilrp.MinilrpError, match="reference"):
        minilrp.evaluate(model, [minilrp.Example("a", article, None)])
