"""The attention LSTM family, with or without a pointer: its network, presets and checkpoints."""
