"""Views of results: the page, the terminal, figures. They draw results and compute none."""
