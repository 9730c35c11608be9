"""The models that go through the whole back end."""

import numpy as np
import pytest

import minilrp
from minilrp.models.lstm.config import Config, Decoding
from minilrp.text.vocabulary import SPECIAL, Vocabulary

WORDS = [*SPECIAL, "the", "a", "cat", "dog", "sat", "ran", "on", "to", "in", "mat", "."]
THROUGH_GATES = minilrp.Rule(minilrp.Gamma(), minilrp.Uniform())

pointer_on_and_off = pytest.mark.parametrize("pointer", [False, True], ids=["plain", "pointer and coverage"])


def small_model(pointer, dtype=np.float64):
    config = Config(len(WORDS), 5, 6, pointer, pointer, decoding=Decoding(min_words=2, max_words=6))
    model, rng = minilrp.Summarizer.random(config, Vocabulary(WORDS), dtype=dtype), np.random.default_rng(0)
    for weight in model.network.parameters().values():
        weight += 0.5 * rng.standard_normal(weight.shape)
    return model
