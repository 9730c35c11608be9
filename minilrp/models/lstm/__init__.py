"""The summarizer: a composition of layers, its presets, decoding and checkpoints."""
