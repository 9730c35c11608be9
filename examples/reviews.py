"""Explain, validate and draw a PyTorch classifier of words: a BiLSTM with mean pooling, ReLU and dropout."""

from pathlib import Path

import numpy as np

import minilrp
from minilrp.layers import Dense, Dropout, Embedding, MeanPool, ReLU, Sequential, lstm_stack
from minilrp.report import figures, page

arrays = np.load(Path(__file__).with_name("reviews.npz"))  # a state_dict, saved by pytorch_training.py
layers = [Embedding.from_arrays("embedding", arrays), *lstm_stack("lstm", arrays), MeanPool("pool")]
layers += [Dense.from_arrays("hidden", arrays), ReLU("relu"), Dropout("drop", 0.2), Dense.from_arrays("head", arrays)]
model = minilrp.Classifier(Sequential("reviews", layers), arrays["classes"], words=arrays["words"])

result = minilrp.validate(model, arrays["texts"][0])
print(result.explanation.text, result.explanation.top(0, 2), result.verdict)
page.write_page("reviews.html", [result])
figures.write_figure("reviews.png", result)
