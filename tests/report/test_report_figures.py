import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from matplotlib.image import imread
from report_results import HOSTILE_TABLE, TABLE, bare, explanation, floods, hostile, validation

from minilrp.errors import InputError
from minilrp.report.figures import write_figure, write_tables

pytestmark = pytest.mark.filterwarnings("error::UserWarning")  # a missing glyph, or a layout that does not fit


def texts(write, path, *arguments):
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        write(path, *arguments)
    return ["".join(node.itertext()) for node in ElementTree.parse(path).findall(".//{*}text")]


@pytest.mark.parametrize(("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")])
def test_the_suffix_chooses_the_format(tmp_path, name, start):
    write_figure(tmp_path / name, bare().explanation)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert b"/Type3" not in (tmp_path / name).read_bytes()
    assert "matplotlib.pyplot" not in sys.modules


def test_another_suffix_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.png, \.svg, \.pdf"):
        write_figure(tmp_path / "a.gif", floods())
    assert list(tmp_path.iterdir()) == []


def test_a_validation_has_the_overview_and_the_curves(tmp_path):
    found = texts(write_figure, tmp_path / "a.svg", validation(floods(against={2: "road"})))
    assert {"shut", "bridge (not road)", "rescued", "Deletion test: informative", "least important", "overlap"} <= {
        *found
    }
    assert any("7 of 9 words" in text for text in found)


def test_lone_peaks_of_a_long_article_are_drawn_in_their_place_and_colour(tmp_path):
    relevance = np.zeros((2, 20_000))
    relevance[0, 5_001], relevance[1, 12_345] = 1, -1
    write_figure(tmp_path / "a.png", explanation("word " * 20_000, "first second", relevance=relevance))
    pixels = imread(tmp_path / "a.png")[:, :1700]  # without the colour bar
    warmth = pixels[..., 0] - pixels[..., 2]
    orange, blue = np.argwhere(warmth > 0.4), np.argwhere(warmth < -0.4)
    assert (orange.max(0) <= blue.min(0)).all()


def test_hostile_text_stays_text(tmp_path):
    found = texts(write_figure, tmp_path / "a.svg", hostile())
    assert {"$x$", r"$\frac$", "{{7*7}}", "&amp;", r"\x9b2j", r"\u6771\u4eac"} <= {*found}
    found = texts(write_tables, tmp_path / "b.svg", [HOSTILE_TABLE])
    assert any("</script><script>" in text and "$x$" in text for text in found)


def test_each_table_gets_a_panel(tmp_path):
    found = texts(write_tables, tmp_path / "a.svg", [TABLE, TABLE._replace(title="Again")])
    assert {"Passing", "Again", "lrp", "random", "truthful", "fall", "90.0%", "2.50", "95% intervals."} <= {*found}
