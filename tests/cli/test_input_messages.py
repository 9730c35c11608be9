"""What the commands say about the files that they read."""

import json
from pathlib import Path

from running import SMALL_RUN
from tiny_models import random_text


def test_evaluate_lists_the_columns_when_none_is_the_summary(run):
    row = {"dialogue": random_text(20), "summary1": random_text(4), "summary2": random_text(5)}
    Path("a.jsonl").write_text(json.dumps(row))
    assert (
        "'dialogue', 'summary1', 'summary2'; name one with --summary-column" in run("evaluate", "a.jsonl", code=2).err
    )
    chosen = run("evaluate", "a.jsonl", "--summary-column", "summary2")
    assert "Reading 'dialogue' as the article and 'summary2' as the summary, and not 'summary1'." in chosen.err


def test_files_left_out_of_a_folder_are_counted_even_when_the_corpus_is_cached(run, monkeypatch):
    monkeypatch.setenv("MINILRP_CACHE", "cache")
    Path("news").mkdir()
    for name in ("a.story", "b.md"):
        Path("news", name).write_text(f"{random_text(20)}\n@highlight\n{random_text(4)}")
    assert "Left out 1 file of news: 'b.md'." in run("summarize", "news").err
    for out in ("first.h5", "second.h5"):
        assert "Left out 1 file" in run("train", "news", "--steps", 0, "--out", out, model=SMALL_RUN).err
