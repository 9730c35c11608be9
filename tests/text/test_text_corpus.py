import json
import os
import subprocess
import sys

import numpy as np
import pytest

from minilrp.errors import InputError
from minilrp.text import cache
from minilrp.text.corpus import prepare
from minilrp.text.limits import MAX_SOURCE_TOKENS, MAX_SUMMARY_TOKENS
from minilrp.text.planted import generate
from minilrp.text.readers import Example, read
from minilrp.text.tokenizer import tokenize
from minilrp.text.vocabulary import SPECIAL, UNKNOWN, Vocabulary

VOCABULARY = Vocabulary([*SPECIAL, "the", "cat", "."])
SETTINGS = {"vocabulary": VOCABULARY, "max_source": 4, "max_summary": 3}
ROWS = [("The cat bit Rex and Bo.", "Rex bit Bo\nThe cat"), ("", "Gone"), ("No summary", ""), ("The cat.", "Cat")]


@pytest.fixture(autouse=True)
def cache_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINILRP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def data(tmp_path):
    path = tmp_path / "data.jsonl"
    path.write_text("".join(json.dumps({"article": a, "summary": s, "title": "The"}) + "\n" for a, s in ROWS))
    return path


def is_tokenized_again(source, **changes):
    calls = []
    prepare(source, **SETTINGS | changes, progress=calls.append)
    return bool(calls)


def test_extra_words_are_numbered_by_first_appearance():
    tokens = ["rex", "the", "bo", "rex", "<unk>"]
    ids, extra = VOCABULARY.encode_source(tokens)
    assert (ids.tolist(), ids.dtype, extra) == ([7, 4, 8, 7, UNKNOWN], np.int32, ["rex", "bo"])
    assert VOCABULARY.decode(ids, extra) == tokens
    assert VOCABULARY.encode_summary(["bo", "dog", "cat"], extra).tolist() == [8, UNKNOWN, 5]


def test_text_cannot_give_control_ids():
    assert VOCABULARY.encode_source(SPECIAL)[0].tolist() == [UNKNOWN] * 4


@pytest.mark.parametrize(
    ("words", "message"),
    [(["a"], "must start"), ([*SPECIAL, "a", "a"], "more than once"), ([*SPECIAL, "a b"], "space")],
)
def test_bad_vocabularies(words, message):
    with pytest.raises(InputError, match=message):
        Vocabulary(words)


def test_ids_lengths_and_skips(data):
    corpus = prepare(data, **SETTINGS)
    # "bo" lies past the cut, so it cannot be copied.
    assert [[ids.tolist() for ids in pair] for pair in corpus] == [[[4, 5, 7, 8], [8, 7, UNKNOWN]], [[4, 5, 6], [5, 6]]]
    assert corpus[-1][0].dtype == corpus[-1][1].dtype == np.int32
    assert (corpus.source_lengths.tolist(), corpus.summary_lengths.tolist(), corpus.skipped) == ([4, 3], [7, 2], 2)


def test_a_built_vocabulary_counts_only_what_is_seen(data):
    assert prepare(data, **SETTINGS | {"vocabulary": 8}).vocabulary.words == [*SPECIAL, "cat", ".", "bit", "rex"]
    assert "and" not in prepare(data, **SETTINGS | {"vocabulary": 99}).vocabulary.words


def test_ids_past_sixteen_bits():
    vocabulary = Vocabulary([*SPECIAL, *map(str, range(65_531))])
    corpus = prepare([Example("1", "x y", "y")], **SETTINGS | {"vocabulary": vocabulary})
    assert corpus[0][0].tolist() == [65_535, 65_536]


def test_the_fingerprint_follows_the_content(data):
    fingerprint = prepare(data, **SETTINGS).fingerprint
    assert prepare(read(data), **SETTINGS).fingerprint == fingerprint
    assert prepare([data, data], **SETTINGS).fingerprint != fingerprint
    assert prepare(data, **SETTINGS | {"max_source": 3}).fingerprint != fingerprint


def test_skips_of_a_given_reader_are_counted(data):
    assert prepare(read(data), **SETTINGS).skipped == 2


@pytest.mark.parametrize(
    "change",
    [
        {"max_source": 5},
        {"max_summary": 4},
        {"vocabulary": 7},
        {"vocabulary": Vocabulary([*SPECIAL, "cat", "the", "."])},
        {"article_column": "title"},
    ],
)
def test_the_cache_notices_a_changed_setting(data, change):
    assert is_tokenized_again(data)
    assert not is_tokenized_again(data)
    assert is_tokenized_again(data, **change)


def test_the_cache_notices_an_edit_that_keeps_size_and_time(tmp_path):
    source, target = tmp_path / "a.source", tmp_path / "a.target"
    source.write_text("the cat\n")
    target.write_text("the\n")
    before = target.stat()
    assert prepare(source, **SETTINGS)[0][1].tolist() == [4, 6]
    target.write_text("cat\n")
    os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert prepare(source, **SETTINGS)[0][1].tolist() == [5, 6]


def test_the_cache_notices_changed_code(data, tmp_path, monkeypatch):
    code = tmp_path / "tokenizer.py"
    monkeypatch.setattr(cache, "__file__", str(code))
    for version in ("one", "two"):
        code.write_text(version)
        assert is_tokenized_again(data)


@pytest.mark.parametrize("name", ["ids", "lengths.npy", "header.json"])
def test_a_damaged_cache_is_built_again(data, cache_folder, name):
    fingerprint = prepare(data, **SETTINGS).fingerprint
    (path,) = cache_folder.rglob(name)
    path.write_bytes(path.read_bytes()[:6])
    assert is_tokenized_again(data)
    assert prepare(data, **SETTINGS).fingerprint == fingerprint


def test_an_interrupted_build_leaves_nothing(data, cache_folder):
    def interrupt(count):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        prepare(data, **SETTINGS, progress=interrupt)
    assert not [path for path in (cache_folder / "corpora").iterdir() if path.is_dir()]


def test_of_several_processes_one_tokenizes(data):
    script = (
        "import sys, time; from minilrp.text.corpus import prepare; calls = []\n"
        "slowly = lambda count: calls.append(time.sleep(0.1))\n"
        "print(len(prepare(sys.argv[1], vocabulary=9, max_source=4, max_summary=3, progress=slowly)), bool(calls))"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script, data], stdout=subprocess.PIPE) for _ in range(3)]
    assert sorted(process.communicate()[0].strip() for process in processes) == [b"2 False", b"2 False", b"2 True"]


def test_an_unwritable_cache_names_the_remedy(data, monkeypatch):
    monkeypatch.setenv("MINILRP_CACHE", str(data / "below a file"))
    with pytest.raises(InputError, match="MINILRP_CACHE"):
        prepare(data, **SETTINGS)


@pytest.mark.parametrize(
    "change",
    [
        {"max_source": 0},
        {"max_source": MAX_SOURCE_TOKENS + 1},
        {"max_summary": MAX_SUMMARY_TOKENS + 1},
        {"vocabulary": 4},
    ],
)
def test_bad_settings_are_refused_before_the_work(data, change):
    with pytest.raises(InputError, match=r"must be|needs more"):
        prepare(data, **SETTINGS | change, progress=pytest.fail)


def test_a_corpus_without_summaries_is_refused():
    with pytest.raises(InputError, match="both an article and a summary"):
        prepare([Example("1", "The cat", None)], **SETTINGS)


def test_planted_evidence_is_the_only_occurrence_of_each_fact():
    examples = generate(300, seed=1)
    assert examples == generate(300, seed=1)
    assert {example.article for example in examples}.isdisjoint(example.article for example in generate(300, seed=2))
    assert {len(example.evidence) for example in examples} == {2, 3}
    for example in examples:
        article, summary = tokenize(example.article), tokenize(example.summary)
        assert 40 <= len(article) <= 70
        for word, place in example.evidence.items():
            assert [index for index, token in enumerate(article) if token == summary[word]] == [place]
