"""Explain, validate and draw a PyTorch classifier of a numeric series: a two-layer GRU."""

from pathlib import Path

import numpy as np

import minilrp
from minilrp.layers import Dense, LastPool, Sequential, gru_stack
from minilrp.report import figures, page

arrays = np.load(Path(__file__).with_name("sensors.npz"))  # a state_dict, saved by pytorch_training.py
layers = [*gru_stack("gru", arrays), LastPool("pool"), Dense.from_arrays("head", arrays)]
model = minilrp.Classifier(Sequential("sensors", layers), arrays["classes"])

result = minilrp.validate(model, arrays["series"][0])
print(result.explanation.text, result.explanation.top(0, 2), result.verdict)
page.write_page("sensors.html", [result])
figures.write_figure("sensors.png", result)
