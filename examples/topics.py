"""Explain, validate and draw a PyTorch classifier of words: Conv1d with max pooling."""

from pathlib import Path

import numpy as np

import minilrp
from minilrp.layers import Conv1d, Dense, Embedding, MaxPool, ReLU, Sequential
from minilrp.report import figures, page

arrays = np.load(Path(__file__).with_name("topics.npz"))  # a state_dict, saved by pytorch_training.py
layers = [Embedding.from_arrays("embedding", arrays), Conv1d.from_arrays("conv", arrays, padding=1), ReLU("relu")]
layers += [MaxPool("pool"), Dense.from_arrays("head", arrays)]
model = minilrp.Classifier(Sequential("topics", layers), arrays["classes"], words=arrays["words"])

result = minilrp.validate(model, arrays["texts"][0])
print(result.explanation.text, result.explanation.top(0, 2), result.verdict)
page.write_page("topics.html", [result])
figures.write_figure("topics.png", result)
