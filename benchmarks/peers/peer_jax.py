"""The compiled peer: the same summarizer in JAX (jit, scan, vmap), with LRP by gradient x input."""

from functools import partial

import jax
import jax.numpy as jnp
from jax.lax import scan, stop_gradient

H = 256  # set before the first call


@jax.custom_jvp
def transparent_tanh(z):
    return jnp.tanh(z)


transparent_tanh.defjvps(lambda t, y, z: t * jnp.where(z == 0, 1.0, y / z))


def cell(p, name, projected, h, c, lrp):
    w = p[f"{name}.weight_hh"]
    if lrp:
        i, f, _, o = jnp.split(jax.nn.sigmoid(stop_gradient(projected[0] + h @ w.T)), 4, -1)
        c = f * c + i * transparent_tanh(projected[1] + h @ w[2 * H : 3 * H].T)
        return o * transparent_tanh(c), c
    i, f, g, o = jnp.split(projected[0] + h @ w.T, 4, -1)
    c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
    return jax.nn.sigmoid(o) * jnp.tanh(c), c


def project(p, name, x):
    w, b = p[f"{name}.weight_ih"], p[f"{name}.bias"]
    return x @ w.T + b, x @ w[2 * H : 3 * H].T + b[2 * H : 3 * H]


def encode(p, x, lrp):
    """x is [steps, batch, embed]."""

    def direction(name, reverse):
        def step(state, projected):
            state = cell(p, name, projected, *state, lrp)
            return state, state[0]

        return scan(step, (jnp.zeros((x.shape[1], H)),) * 2, project(p, name, x), reverse=reverse)

    ((hl, cl), left), ((hr, cr), right) = direction("encoder.forward", False), direction("encoder.backward", True)
    memory = jnp.concatenate([left, right], -1).swapaxes(0, 1)
    return memory, memory @ p["attention.keys.weight"].T, (hl + hr, cl + cr, jnp.zeros((x.shape[1], 2 * H)))


def decode_step(p, memory, keys, state, y, lrp):
    h, c = cell(p, "decoder", project(p, "decoder", jnp.concatenate([y, state[2]], -1)), *state[:2], lrp)
    query = h @ p["attention.query.weight"].T + p["attention.query.bias"]
    weights = jax.nn.softmax(jnp.tanh(keys + query[:, None]) @ p["attention.score.weight"][0])
    context = jnp.einsum("bs,bsd->bd", stop_gradient(weights) if lrp else weights, memory)
    return (h, c, context), jnp.concatenate([h, context], -1)


def features(p, x, previous, lrp=False):
    memory, keys, state = encode(p, x, lrp)
    step = partial(decode_step, p, memory, keys, lrp=lrp)
    return scan(step, state, p["embedding.weight"][previous])[1] @ p["mix.weight"].T + p["mix.bias"]


def loss(p, source, previous, target):
    logits = (
        features(p, p["embedding.weight"][source], previous).reshape(-1, H) @ p["output.weight"].T + p["output.bias"]
    )
    return (jax.nn.logsumexp(logits, -1) - jnp.take_along_axis(logits, target.reshape(-1, 1), -1)[:, 0]).mean()


@partial(jax.jit, donate_argnums=(0, 1))
def train_step(p, squares, *batch):
    g = jax.grad(loss)(p, *batch)
    clip = jnp.minimum(1, 2 / jnp.sqrt(sum((x * x).sum() for x in g.values())))
    squares = {k: squares[k] + (clip * g[k]) ** 2 for k in p}
    return {k: p[k] - 0.15 * clip * g[k] / jnp.sqrt(squares[k]) for k in p}, squares


@jax.jit
def greedy(p, source):
    memory, keys, state = encode(p, p["embedding.weight"][source], False)

    def step(carry, _):
        state, row = decode_step(p, memory, keys, carry[0], p["embedding.weight"][carry[1]], False)
        word = ((row @ p["mix.weight"].T + p["mix.bias"]) @ p["output.weight"].T + p["output.bias"]).argmax(-1)
        return (state, word), word

    return scan(step, (state, jnp.full(source.shape[1], 2)), length=50)[1]


@jax.jit
def saliency(p, source, summary):
    x, previous = p["embedding.weight"][source], jnp.concatenate([jnp.array([2]), summary[:-1]])

    def logits(x):
        return (features(p, x[:, None], previous[:, None], lrp=True)[:, 0] * p["output.weight"][summary]).sum(-1)

    return (jax.jacrev(logits)(x) * x).sum(-1)
