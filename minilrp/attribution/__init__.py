"""Explanations: `explain` and its methods."""
