import json
from pathlib import Path

import numpy as np
import pytest
from tiny_models import close

import minilrp
from minilrp.attribution.support import matches
from minilrp.cli.main import main

FALSE_SUMMARIES = Path(__file__).with_name("false-summaries.csv")


@pytest.fixture(scope="module")
def bundled():
    return minilrp.load(device="cpu")


def test_another_systems_false_words_are_marked(capsys, console):
    assert main(["explain", str(FALSE_SUMMARIES), "--summary-column", "summary", "--json", "--device", "cpu"]) == 0
    invented, shuffled, true = map(json.loads, capsys.readouterr().out.splitlines())
    marked = np.array(invented["summary"])[invented["unsupported"]]
    assert marked.tolist() == ["chicago", "five", "friday", "anna", "kowalczyk", "75"]
    assert [invented["summary"][word] for word in invented["unwritable"]] == ["kowalczyk"]
    assert not any(true["unsupported"])
    assert {shuffled["summary"][word] for word in np.argsort(shuffled["support"])[:3]} == {"40", "tuesday", "sarah"}


def test_a_word_of_the_unread_part_is_named_and_counts_as_backed(bundled):
    article, summary = "Police arrested three men on Monday. The mayor praised them.", "The mayor arrested a judge"
    e = minilrp.explain(bundled, article, summary, max_source=7)
    assert (e.only_unread, np.flatnonzero(e.unsupported).tolist()) == ([0, 1], [3, 4])
    close(e.log_p, bundled.score(article, summary, max_source=7), 1e-4)


def test_matches_go_by_plain_tokens_and_by_the_most_similar_sentence():
    article, summary = "Rain fell in 2015 on Scotland. Snow fell on Wales.", "Rain fell on Wales, Scotlands in 2015."
    spans = [(0, 4), (5, 9), (10, 12), (13, 18), (18, 19), (20, 29), (30, 32), (33, 38)]  # "2015." is one word
    found = matches(article, summary, spans)
    assert found.found.tolist() == [1, 1, 1, 1, 1, 0.5, 1, 1]
    assert found.in_place.tolist() == [1, 1, 0, 0, 0, 0, 1, 0]
