"""Every rule, written from the equations in docs/rules.md with each message spelled out.

It is independent of the product and takes one map at a time. A sum rule is a function from contributions c [i, j]
and a bias [j] to the parts [i, j] of R_j that the inputs get; a product rule gives the gate's part.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import oracle


def epsilon(eps, share=0):
    def parts(c, b):
        z = c.sum(0) + b
        s = np.where(z >= 0, eps, -eps)
        return (c + share * (b + s) / len(c)) / (z + s)

    return parts


def gamma(gamma, eps=1e-6):
    def parts(c, b):
        sign = np.where(c.sum(0) + b >= 0, 1, -1)
        c, b = (np.where(each * sign > 0, (1 + gamma) * each, each) for each in (c, b + 0 * sign))
        return c / (c.sum(0) + b + eps * sign)

    return parts


def alpha_beta(alpha, eps=1e-6):
    def parts(c, b):
        above, below = np.maximum(c, 0), np.minimum(c, 0)
        z_above, z_below = above.sum(0) + np.maximum(b, 0), below.sum(0) + np.minimum(b, 0)
        return alpha * above / (z_above + eps) - (alpha - 1) * below / (z_below - eps)

    return parts


def uniform(part):
    return lambda gate, signal: part


def signal_takes_all(gate, signal):
    return 0


def proportional(gate, signal):
    return abs(gate) / (abs(gate) + abs(signal) + 1e-6)


def sigmoid(z):
    return 1 / (1 + np.exp(-z))


@dataclass(frozen=True)
class Settings:
    sums: Callable
    products: Callable = signal_takes_all
    temperature: float = 1
    even: float = 0
    through_attention: bool = False
    centred: bool = False
    through_switch: bool = False

    def dense(self, x, weight, bias, r):
        return self.sums(x[:, None] * weight.T, bias) @ r

    def added(self, terms, r, bias=0):
        return self.sums(np.array(terms), bias) * r

    def gated(self, gate, signal, r):
        """To the gate's input, and to the signal."""
        to_gate = self.products(gate, signal) * r
        return to_gate * (1 - 0.5 / (gate + 1e-4)), r - to_gate


def _lstm_step(rule, p, name, state, c_before, r_h, r_c):
    weight, bias = np.hstack([p[f"{name}.weight_ih"], p[f"{name}.weight_hh"]]), p[f"{name}.bias"]
    z_i, z_f, z_g, z_o = np.split(weight @ state["input"] + bias, 4)
    r_o, r_shown = rule.gated(sigmoid(z_o), np.tanh(state["c"]), r_h)
    r_kept, r_written = rule.added([state["kept"], state["written"]], r_c + r_shown)
    r_f, r_c = rule.gated(sigmoid(z_f), c_before, r_kept)
    r_i, r_g = rule.gated(sigmoid(z_i), np.tanh(z_g), r_written)
    r_input = rule.dense(state["input"], weight, bias, np.concatenate([r_i, r_f, r_g, r_o]))
    return r_input[: -len(r_h)], r_input[-len(r_h) :], r_c


def _attention_step(rule, p, memory, state, covered, r_context, r_a):
    a = state["attention"]
    tempered = a ** (1 / rule.temperature) / (a ** (1 / rule.temperature)).sum()
    messages = rule.added(tempered[:, None] * memory, r_context, (a - tempered) @ memory)
    to_gate = (rule.products(a, abs(memory).mean(1)) + 0 * a)[:, None] * messages
    r_memory, r_a = messages - to_gate, r_a + to_gate.sum(1)

    w_keys, w_query, v = (p[f"attention.{name}.weight"] for name in ("keys", "query", "score"))
    keys, query = memory @ w_keys.T, w_query @ state["h"] + p["attention.query.bias"]
    coverage = covered[:, None] * p.get("attention.coverage.weight", 0 * v.T)[:, 0]
    shown, r_query = np.tanh(keys + query + coverage), 0
    jacobian = np.diag(a) - np.outer(a, a)  # d a_k / d score_s; the first-order term of a_k is score_s times it
    r_score = (shown @ v[0]) * (jacobian @ (r_a / a))
    for s in range(len(memory)):
        r_key, r_own = rule.added([keys[s], query], rule.dense(shown[s], v, 0, r_score[[s]]), coverage[s])
        r_memory[s] += rule.dense(memory[s], w_keys, 0, r_key)
        r_query = r_query + r_own
    return rule.dense(state["h"], w_query, p["attention.query.bias"], r_query), r_memory


def _centred(p):
    origin = p["embedding.weight"][oracle.UNKNOWN]
    moved = {"embedding.weight": p["embedding.weight"] - origin}
    for name in ("encoder.forward", "encoder.backward", "decoder"):
        moved[f"{name}.bias"] = p[f"{name}.bias"] + p[f"{name}.weight_ih"][:, : len(origin)] @ origin
    if "switch.weight" in p:
        moved["switch.bias"] = p["switch.bias"] + p["switch.weight"][:, -len(origin) :] @ origin
    return p | moved


def _start(rule, p, state, word, holds):
    """The relevance of [h; context], and of each position's copy."""
    features, row = np.concatenate([state["h"], state["context"]]), word if word < len(state["logits"]) else 1
    at_logit, r_features, r_copies = state["logits"][[row]], 0, 0.0 * holds
    if "switch.weight" in p:
        read = np.concatenate([features, state["input"][: p["embedding.weight"].shape[1]]])
        switch = (p["switch.weight"] @ read + p["switch.bias"]) * rule.through_switch
        probability = state["generated"] + state["copied"].sum()
        unit = state["generated"] / probability / np.maximum(abs(at_logit + switch), 1)
        at_logit, copied = unit * at_logit, state["copied"] / probability
        r_features = rule.dense(read, p["switch.weight"], p["switch.bias"], unit * switch)[: len(features)]
        r_copies = (1 - rule.even) * copied + rule.even * copied.sum() * holds / max(holds.sum(), 1)
    r_mixed = rule.dense(state["mixed"], p["output.weight"][[row]], p["output.bias"][[row]], at_logit)
    return r_features + rule.dense(features, p["mix.weight"], p["mix.bias"], r_mixed), r_copies


def summarizer_maps(rule, p, source, summary):
    p = _centred(p) if rule.centred else p
    run = oracle.forward(p, source, summary)
    return np.array([_one_map(rule, p, run, t, word, source == word) for t, word in enumerate(summary)])


def _one_map(rule, p, run, last, word, holds):
    steps, memory, names = run["decoder"], run["memory"], ("encoder.forward", "encoder.backward")
    r_features, r_copies = _start(rule, p, steps[last], word, holds)
    n = memory.shape[1] // 2
    r_h, r_context, r_c, r_memory = r_features[:n], r_features[n:], 0, 0
    r_a, r_source = (r_copies, 0 * r_copies) if rule.through_attention else (0, r_copies)
    for t in range(last, -1, -1):
        covered = sum((step["attention"] for step in steps[:t]), np.zeros(len(memory)))
        r_state, r_read = _attention_step(rule, p, memory, steps[t], covered, r_context, r_a)
        c_before = steps[t - 1]["c"] if t else sum(run[name][-1]["c"] for name in names)
        r_x, r_h, r_c = _lstm_step(rule, p, "decoder", steps[t], c_before, r_h + r_state, r_c)
        r_context, r_memory, r_a = r_x[-2 * n :], r_memory + r_read, 0
    finals = [rule.added([run[name][-1][key] for name in names], r) for key, r in (("h", r_h), ("c", r_c))]
    for side, name in enumerate(names):
        r_h, r_c = finals[0][side], finals[1][side]
        for t in reversed(range(len(memory))):
            position, c_before = -1 - t if side else t, run[name][t - 1]["c"] if t else np.zeros(n)
            r_h = r_h + np.split(r_memory[position], 2)[side]
            r_x, r_h, r_c = _lstm_step(rule, p, name, run[name][t], c_before, r_h, r_c)
            r_source[position] += r_x.sum()
    return r_source


def gru_map(rule, weight_ih, weight_hh, bias_ih, bias_hh, xs, r_h):
    """From the relevance of the final state to that of xs [time, inputs]."""
    h, steps, r_xs, two = 0 * r_h, [], [], 2 * len(r_h)
    for x in xs:
        (a_r, a_u, a_n), (s_r, s_u, s_n) = np.split(weight_ih @ x + bias_ih, 3), np.split(weight_hh @ h + bias_hh, 3)
        r, u = sigmoid(a_r + s_r), sigmoid(a_u + s_u)
        n = np.tanh(a_n + r * s_n)
        steps.append((x, h, r, u, n, a_n, s_n))
        h = u * h + (1 - u) * n
    for x, h, r, u, n, a_n, s_n in reversed(steps):
        r_kept, r_written = rule.added([u * h, (1 - u) * n], r_h)
        (r_u, r_h), (r_not_u, r_n) = rule.gated(u, h, r_kept), rule.gated(1 - u, n, r_written)
        r_a, r_reset = rule.added([a_n, r * s_n], r_n)
        r_r, r_s = rule.gated(r, s_n, r_reset)
        weight, bias = np.hstack([weight_ih, weight_hh])[:two], (bias_ih + bias_hh)[:two]
        r_read = rule.dense(np.concatenate([x, h]), weight, bias, np.concatenate([r_r, r_u + r_not_u]))
        r_xs.append(r_read[: len(x)] + rule.dense(x, weight_ih[two:], bias_ih[two:], r_a))
        r_h = r_h + r_read[len(x) :] + rule.dense(h, weight_hh[two:], bias_hh[two:], r_s)
    return np.array(r_xs[::-1])
