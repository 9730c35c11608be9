"""Masks, and the inputs that the layers over sequences refuse."""

import numpy as np
import pytest
from tiny_models import close

from minilrp import MinilrpError, Rule, Tape, layers
from minilrp.engine.backend import to_host


@pytest.mark.parametrize("pool", [layers.MeanPool("pool"), layers.MaxPool("pool"), layers.LastPool("pool", True)])
def test_a_padded_row_gives_the_output_and_map_that_it_gives_alone(pool):
    rng = np.random.default_rng(0)
    stack = [
        layers.Conv1d.random("conv", 2, 3, 3, rng, stride=2),
        layers.BiGRU.random("gru", 3, 2, rng),
        layers.BiLSTM.random("lstm", 4, 2, rng),
        pool,
    ]
    model, series = layers.Sequential("model", stack).converted(np.float64), rng.normal(size=(1, 7, 2))

    def explained(array, mask):
        tape = Tape()
        x = tape.input(array)
        y = tape(model, x, mask=mask)
        return y.data, tape.relevance({y: y.data[None]}, Rule()).inputs[x]

    padded = np.pad(series, ((0, 0), (0, 5), (0, 0)), constant_values=np.nan)
    (y, relevance), (y_alone, relevance_alone) = explained(padded, np.arange(12)[None] < 7), explained(series, None)
    close(y, y_alone)
    close(relevance, np.pad(relevance_alone, ((0, 0), (0, 0), (0, 5), (0, 0))))


def test_positions_that_tie_for_the_maximum_share_it_and_a_nan_is_seen():
    pool, tape = layers.MaxPool("pool"), Tape()
    x = tape.input(np.array([[[-1.0], [-3], [-1], [9]]]))
    y = tape(pool, x, mask=np.array([[1, 1, 1, 0]]))
    close(tape.relevance({y: y.data[None]}, Rule()).inputs[x].ravel(), [-0.5, 0, -0.5, 0])
    assert np.isnan(pool.forward(np.array([[[1.0], [np.nan]]]))[0]).all()


def test_dropout_needs_randomness_and_keeps_the_mean():
    model, x = layers.Sequential("model", [layers.Dropout("dropout", 0.25)]), np.ones((100, 100), np.float32)
    assert np.array_equal(Tape()(model, x).data, x)
    y = Tape()(model, x, rng=np.random.default_rng(0)).data
    close(np.unique(y), [0, 4 / 3], 1e-6)
    close(y.mean(), 1, 0.01)
    assert y.dtype == x.dtype


def test_a_convolution_refuses_what_it_cannot_compute():
    conv, x = layers.Conv1d.random("conv", 2, 3, 3, np.random.default_rng(0)), np.ones((2, 4, 2), np.float32)
    for array, mask, message in (
        (x[:, :2], None, "at least 3 positions, not 2"),
        (x, np.array([[1, 1, 1, 1], [1, 1, 0, 0]]), "at least 3 positions, not 2"),
        (x, np.array([[1, 1, 1, 1], [0, 1, 1, 1]]), "real positions first"),
        (x.swapaxes(1, 2), None, r"reads \[batch, time, 2\]"),
    ):
        with pytest.raises(MinilrpError, match=message):
            conv.forward(array, mask=mask)
    with pytest.raises(MinilrpError, match="stride of 1"):
        layers.Conv1d("conv", conv.weight, padding="same", stride=2)


@pytest.mark.parametrize("outside", [3, -1])
def test_an_id_outside_the_table_is_refused_or_read_as_unknown(outside, ops):
    table, ids = ops.xp.asarray(np.arange(6.0).reshape(3, 2)), ops.xp.asarray(np.array([[2, outside]]))
    with pytest.raises(MinilrpError, match=f"ids from 0 to 2, not {outside}"):
        layers.Embedding("embedding", table).forward(ids)
    close(to_host(layers.Embedding("embedding", table, unknown=1).forward(ids)[0]), [[[4, 5], [2, 3]]])
