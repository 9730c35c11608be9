"""Views of results: the page, the terminal, figures. They draw results and compute none."""

FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
