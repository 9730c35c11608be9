"""Explain an LSTM that was trained in PyTorch, on a numeric time series.

The model reads a value and a marker at each of 20 steps, and adds up the two marked values. Its weights were saved
by `time_series_training.py` with np.savez(path, **model.state_dict()); explaining them needs no PyTorch.
"""

from pathlib import Path

import numpy as np

from minilrp import Rule, Tape
from minilrp.layers import Dense, lstm_stack

arrays = np.load(Path(__file__).with_name("time_series.npz"))
layers, head = lstm_stack("lstm", arrays), Dense.from_arrays("head", arrays)

series = np.zeros((1, 20, 2), np.float32)
series[0, :, 0] = np.random.default_rng(0).uniform(-1, 1, 20)
series[0, [4, 13]] = [[0.8, 1], [-0.5, 1]]

tape = Tape()
x = inputs = tape.input(series, "series")
for layer in layers:
    x, final, _ = tape(layer, x)
total = tape(head, final)

result = tape.relevance({total: total.data[None]}, Rule())
by_step = result.inputs[inputs][0, 0].sum(-1)
print(f"0.8 - 0.5 is predicted as {total.data.item():.2f}")
for step in sorted(np.argsort(-abs(by_step))[:2]):
    print(f"step {step}: value {series[0, step, 0]:+.1f}, relevance {by_step[step]:+.2f}")
print({entry: round(amount.item(), 2) for entry, amount in result.ledger.entries.items()})
