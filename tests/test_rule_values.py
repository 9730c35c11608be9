"""The maps of every rule and named method against `rule_oracle`. A ledger that adds up does not show them right."""

import numpy as np
import oracle
import pytest
import rule_oracle
from rule_oracle import Settings, alpha_beta, epsilon, gamma, proportional, uniform
from tiny_models import close, random_model, text

import minilrp
from minilrp import AlphaBeta, Epsilon, Gamma, Proportional, Rule, Tape, Uniform, layers
from minilrp.engine.backend import to_host

LRP = Settings(epsilon(1e-4), temperature=3, even=0.5, centred=True, through_switch=True)
CUES = Settings(gamma(1), through_attention=True, centred=True, through_switch=True)
RULES = {
    "epsilon": (Rule(Epsilon(0.01)), Settings(epsilon(0.01))),
    "epsilon with a share": (Rule(Epsilon(0.01, share=0.5)), Settings(epsilon(0.01, 0.5))),
    "gamma": (Rule(Gamma()), Settings(gamma(0.25))),
    "alpha-beta": (Rule(AlphaBeta(1.5, 0.01)), Settings(alpha_beta(1.5, 0.01))),
    "uniform": (Rule(products=Uniform(0.3)), Settings(epsilon(1e-3), uniform(0.3))),
    "proportional": (Rule(Gamma(), Proportional()), Settings(gamma(0.25), proportional)),
}
METHODS = RULES | {
    "temperature": (layers.AttentionRule(Gamma(), Uniform(), temperature=2), Settings(gamma(0.25), uniform(0.5), 2)),
    "even": (layers.CopyRule(even=0.3), Settings(epsilon(1e-3), even=0.3)),
    "through attention": (layers.CopyRule(through_attention=True), Settings(epsilon(1e-3), through_attention=True)),
    "lrp": ("lrp", LRP),
    "cues": ("cues", CUES),
}


@pytest.mark.parametrize("pointer", [False, True])
@pytest.mark.parametrize("name", METHODS)
def test_a_random_summarizers_maps(name, pointer, device):
    """The summary has a word that the article holds twice, one that it lacks, and one that can only be copied."""
    (method, settings), source = METHODS[name], np.array([5, 9, 30, 7, 9, 12, 30, 21])
    summary = np.array([9, 14, 30 if pointer else 5, 21, 6])
    settings = LRP if name == "cues" and not pointer else settings
    expected = rule_oracle.summarizer_maps(settings, oracle.random_arrays(0, 30, 5, 6, pointer), source, summary)
    close(minilrp.explain(random_model(device, pointer), text(source), text(summary), method).relevance, expected, 1e-8)


@pytest.mark.parametrize(("method", "settings"), [("lrp", LRP), ("cues", CUES)])
def test_the_bundled_models_maps(method, settings):
    model = minilrp.load(device="cpu").to(dtype=np.float64)
    article, summary = "The mayor, Ann Zwolle, opened the new bridge on Monday.", "Zwolle says the bridge is open"
    source = model.source(article, 400)
    ids = source.ids, model.target(summary, source).ids
    expected = rule_oracle.summarizer_maps(settings, model.network.parameters(), *ids)
    close(minilrp.explain(model, article, summary, method).relevance, expected, 1e-8)


@pytest.mark.parametrize("name", RULES)
@pytest.mark.parametrize("kind", ["gru", "conv", "mean pool", "layer norm", "rms norm", "add"])
def test_a_layers_map(kind, name, ops):
    rng, (rule, plain) = np.random.default_rng(0), RULES[name]
    x, r, gain, bias = (rng.normal(size=shape) for shape in ((4, 3), 3, 3, 3))
    gru, filters = [rng.normal(size=shape) for shape in ((9, 3), (9, 3), 9, 9)], rng.normal(size=(3, 3, 4))
    centring = gain[:, None] * (np.eye(3) - 1 / 3)
    layer, inputs, expected = {
        "gru": (layers.GRU("gru", *gru), [x], rule_oracle.gru_map(plain, *gru, x, r)),
        "conv": (
            layers.Conv1d("conv", filters, bias),
            [x],
            plain.dense(x.ravel(), filters.swapaxes(1, 2).reshape(3, -1), bias, r),
        ),
        "mean pool": (layers.MeanPool("pool"), [x], plain.added(x / 4, r)),
        "layer norm": (
            layers.LayerNorm("norm", gain, bias),
            x[:1],
            plain.dense(x[0] / np.sqrt(x[0].var() + 1e-5), centring, bias, r),
        ),
        "rms norm": (
            layers.RMSNorm("norm", gain),
            x[:1],
            plain.added([gain * x[0] / np.sqrt(np.mean(x[0] ** 2) + 1e-6)], r),
        ),
        "add": (layers.Add("add"), x, plain.added(x, r)),
    }[kind]
    tape = Tape()
    values = [tape.input(ops.xp.asarray(array[None])) for array in inputs]
    y = tape(layer.converted(ops.xp.asarray), *values)
    y = y[1] if kind == "gru" else y
    found = tape.relevance({y: ops.xp.asarray(r.reshape(1, *y.shape))}, rule).inputs
    close(np.ravel([to_host(found[value]) for value in values]), expected.ravel())
