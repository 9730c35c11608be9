"""The examples, and the code in the manual, run as they stand."""

import argparse
import importlib
import re
import runpy
import shlex

import pytest
from running import ROOT, write_corpus

from minilrp.cli.main import COMMANDS
from minilrp.text.sample import SAMPLE

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "article.txt").write_text(SAMPLE.read_text())
    write_corpus(tmp_path, 30).rename("corpus.jsonl")
    names = {}
    for block in blocks(page, "python"):
        exec(compile(block, page.name, "exec"), names)
    assert len(names) > 1


def parser_of(command):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    importlib.import_module(f"minilrp.cli.{command}").add_arguments(parser)
    return parser


def test_every_command_in_the_manual_is_valid():
    lines = "\n".join(block for page in PAGES for block in blocks(page, "sh")).replace("\\\n", " ")
    found = re.findall(r"(?:minilrp (\w+)|python (train)\.py)([^\n|>]*)", lines)
    assert {command or train for command, train, _ in found} == set(COMMANDS)
    for command, train, arguments in found:
        parser_of(command or train).parse_args(shlex.split(arguments, comments=True))


@every_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def example(name, capsys):
    return runpy.run_path(ROOT / "examples" / f"{name}.py"), capsys.readouterr().out


def test_the_classifier_learns_and_is_explained_by_the_opinion(capsys):
    accuracy, top = map(int, re.findall(r"(\d+)%", example("classifier", capsys)[1]))
    assert min(accuracy, top) >= 95


def test_the_imported_lstm_is_explained_by_the_marked_steps(capsys):
    names, output = example("time_series", capsys)
    assert re.findall(r"step (\d+)", output) == ["4", "13"]
    assert names["by_step"][4] > 0 > names["by_step"][13]


def test_a_layer_and_a_rule_of_ones_own_pass_the_checks(capsys):
    errors = [float(line.split()[-1]) for line in example("own_layer_and_rule", capsys)[1].splitlines()]
    assert len(errors) == 2
    assert all(error < 1e-6 for error in errors)
