"""The same summarizer in PyTorch and in JAX."""
