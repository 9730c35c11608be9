"""The pointer-generator's mixture (See et al., 2017).

p(w) = g * softmax(logits)_w + (1 - g) * sum of the attention on the positions that hold w,   g = sigmoid(switch)
"""

from typing import NamedTuple

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer

from .activations import sigmoid
from .rules import CopyRule

COPY_ROUTE = "copying"
_TINY = 1e-30  # the least attention that a word is taken to have, which keeps every loss finite


class CopyRecord(NamedTuple):
    generated: Array  # [batch, time]: the share of p(w) that was generated
    copied: Array  # [batch, time]: the rest. Either may be too small to get by subtraction.
    switch: Array  # [batch, time]
    attention: Array  # [batch, time, source]
    per_mass: Array  # [batch, time, source]: 1 / (the attention on w) where w stands, and 0 elsewhere


class CopyMixture(Layer):
    """log softmax, switch [batch, time, 1], attention, source ids -> log p of `words`, and the copied share of p."""

    vocabulary: int  # ids from here on can only be copied

    def forward(
        self, log_softmax: Array, switch: Array, attention: Array, source: Array, *, words: Array
    ) -> tuple[tuple, CopyRecord]:
        xp, switch = backend_of(switch).xp, switch[..., 0]
        holds, known = source[:, None] == words[..., None], words < self.vocabulary
        mass = (attention * holds).sum(-1)
        # In logarithms, so that a saturated switch loses nothing.
        log_generated = xp.where(known, log_softmax - xp.logaddexp(0, -switch), -xp.inf)
        log_copied = xp.where(
            known & (mass < _TINY), -xp.inf, xp.log(xp.maximum(mass, _TINY)) - xp.logaddexp(0, switch)
        )
        log_p = xp.logaddexp(log_generated, log_copied)
        generated, copied = xp.exp(log_generated - log_p), xp.exp(log_copied - log_p)
        per_mass = holds * ((mass >= _TINY) / xp.maximum(mass, _TINY))[..., None]
        return (log_p, copied), CopyRecord(generated, copied, switch, attention, per_mass)

    def backward(self, saved: CopyRecord, gradients: Gradients, d_log_p: Array, d_copied: Array) -> tuple:
        d_log_p, d_copied = (0 if part is None else part for part in (d_log_p, d_copied))
        d_log_generated = saved.generated * (d_log_p - d_copied * saved.copied)
        d_log_copied = saved.copied * (d_log_p + d_copied * saved.generated)
        d_switch = d_log_generated - d_log_p * sigmoid(saved.switch)
        return d_log_generated, d_switch[..., None], d_log_copied[..., None] * saved.per_mass, None

    def relevance(self, saved: CopyRecord, flow: Flow, r_log_p: Array, r_copied: Array) -> tuple:
        """Relevance of p splits by its shares. What was copied goes to the positions that hold the word."""
        ops, rule, r_generated = backend_of(saved.copied), CopyRule.of(flow.rule(self)), None
        if r_log_p is not None:
            r_generated, r_copied = (
                r_log_p * saved.generated,
                r_log_p * saved.copied + (0 if r_copied is None else r_copied),
            )
        holds = (saved.per_mass > 0).astype(saved.copied.dtype)
        count = holds.sum(-1, keepdims=True)
        shares = (1 - rule.even) * saved.attention * saved.per_mass + rule.even * holds / ops.xp.maximum(count, 1)
        flow.absorb(f"{self.name} stabiliser", r_copied * (count[..., 0] == 0))  # only the floor _TINY held the word
        flow.route(COPY_ROUTE, r_copied * (count[..., 0] > 0))
        if rule.through_attention:
            return r_generated, None, r_copied[..., None] * shares, None
        return r_generated, None, None, ops.matmul(r_copied.swapaxes(0, 1), shares).swapaxes(0, 1)
