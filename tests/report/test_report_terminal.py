import io
import re
import subprocess
import sys

import pytest
from report_results import HOSTILE_TABLE, TABLE, bare, explanation, floods, hostile, validation

from minilrp.report.terminal import explanation_view, table_view, validation_view, verdict_line

PIPE = io.StringIO()
OUR_CODES = re.compile(r"\x1b\[(0|1|2|38;5;16;48;5;\d+)m")


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def colour_terminal(monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLUMNS", "80")


def every_view(v, table, stream):
    views = explanation_view(v.explanation, stream), validation_view(v, stream), verdict_line(v, stream)
    return "\n".join([*views, table_view(table, stream)])


def rows(view):
    return [" ".join(line.split()) for line in view.splitlines()]


def test_a_pipe_gets_each_words_evidence_for_and_against():
    view = explanation_view(floods(against={2: "road"}), PIPE)
    assert "7 of 9 tokens; --max-source" in view
    assert rows(view)[-3:] == [
        "0 floods 100% floods@1 +2 crews@5 -0.5",
        "1 shut 50% closed@2 +0.8 rescued@6 +0.05 floods@1 -0.2",
        "2 bridge (not road) 0% bridge.@4 +3",
    ]


def test_a_terminal_gets_orange_for_and_blue_against():
    view = explanation_view(floods(), Terminal())
    assert "48;5;208mclosed\x1b" in view
    assert "48;5;153mcrews\x1b" in view
    assert "😀 Floods closed the bridge. Crews rescued" in OUR_CODES.sub("", view)


@pytest.mark.parametrize(
    ("stream", "name", "value"), [(PIPE, "X", ""), (Terminal(), "NO_COLOR", "1"), (Terminal(), "TERM", "dumb")]
)
def test_colour_is_left_out_where_it_is_not_wanted(stream, name, value, monkeypatch):
    monkeypatch.setenv(name, value)
    assert "\x1b" not in every_view(validation(floods(), 0.5), TABLE, stream)


def test_lines_fit_the_terminal():
    v = validation(explanation("several different words " * 100, "quite a long summary " * 10))
    assert max(map(len, OUR_CODES.sub("", every_view(v, TABLE, Terminal())).splitlines())) <= 80


@pytest.mark.parametrize("stream", [PIPE, Terminal()])
def test_hostile_text_stays_text(stream):
    view = OUR_CODES.sub("", every_view(hostile(), HOSTILE_TABLE, stream))
    assert view.replace("\n", "").isprintable()
    assert all(part in view for part in (r"\x1b[31mred", "</script><script>", "{{7*7}}", "$x$", "東京"))


def test_a_verdict_takes_one_line_whatever_the_id():
    line = verdict_line(validation(floods(id="a\nb\u2028c")), PIPE)
    assert rows(line) == ["truthful p = 0.025 fall 2.00 (random 0.50) read 7 of 9 tokens a b c"]


def test_a_validation_gives_curves_methods_summaries_and_counterfactuals():
    assert {
        "Verdict: truthful",
        "fall after deleting 1% 7% 50%",
        "most important 0.50 2.00 4.00",
        "overlap 2.00 1.50 0.500 not shown",
        "least important least 1 <unk> Floods shut bridge",
        "2 Without it the model writes another word.",
    } <= set(rows(validation_view(validation(floods()), PIPE)))


def test_what_a_result_lacks_is_left_out():
    view = " ".join(every_view(bare(), TABLE, Terminal()).split())
    assert "does not mean that they are false" in view
    assert not any(part in view for part in ("copied", "Counterfactuals", "The summary after", "nan"))


def test_a_table_gives_estimates_with_their_intervals():
    assert rows(table_view(TABLE, PIPE)) == [
        "Passing",
        "truthful fall",
        "lrp 90.0% [80.0%, 95.0%] 2.50 [2.25, 2.75]",
        "random 0.0% n/a",
        "95% intervals.",
    ]


def test_the_terminal_view_loads_no_heavy_library():
    probe = "import sys, minilrp.report.terminal; print({'jinja2', 'matplotlib', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", probe], text=True).strip() == "set()"
