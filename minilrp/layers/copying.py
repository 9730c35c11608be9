"""The pointer-generator's mixture (See et al., 2017).

p(w) = g * softmax(logits)_w + (1 - g) * sum of the attention on the positions that hold w,   g = sigmoid(switch)
"""

from typing import NamedTuple

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer

from .activations import sigmoid

COPY_ROUTE = "copying"
_TINY = 1e-30  # the least attention that a word is taken to have, which keeps every loss finite


class CopyRecord(NamedTuple):
    generated: Array  # [batch, time]: G, the share of p(w) that was generated
    copied: Array  # [batch, time, source]: the share that was copied from each position
    per_attention: Array  # [batch, time, source]: d log p / d attention
    switch: Array  # [batch, time]
    at_logit: Array  # [batch, time]: G * z / max(|z|, 1), which keeps the logit's sign and stays finite

    @property
    def start(self) -> Array:
        """The relevance with which a word's map starts."""
        total = self.at_logit + self.copied.sum(-1)
        return total + _TINY * (total == 0).astype(total.dtype)


class CopyMixture(Layer):
    """logit, log softmax [batch, time], switch [batch, time, 1], attention, source ids -> log p of `words`."""

    vocabulary: int  # ids from here on can only be copied

    def forward(
        self, logit: Array, log_softmax: Array, switch: Array, attention: Array, source: Array, *, words: Array
    ) -> tuple[Array, CopyRecord]:
        xp, switch = backend_of(logit).xp, switch[..., 0]
        holds, known = source[:, None] == words[..., None], words < self.vocabulary
        mass = (attention * holds).sum(-1)
        # In logarithms, so that a saturated switch loses nothing.
        log_generated = xp.where(known, log_softmax - xp.logaddexp(0, -switch), -xp.inf)
        log_copied = xp.where(known & (mass == 0), -xp.inf, xp.log(xp.maximum(mass, _TINY)) - xp.logaddexp(0, switch))
        log_p = xp.logaddexp(log_generated, log_copied)
        generated = xp.exp(log_generated - log_p)
        per_attention = holds * (xp.exp(log_copied - log_p) / xp.maximum(mass, _TINY) * (mass >= _TINY))[..., None]
        at_logit = generated * logit / xp.maximum(abs(logit), 1)
        return log_p, CopyRecord(generated, attention * per_attention, per_attention, switch, at_logit)

    def backward(self, saved: CopyRecord, gradients: Gradients, d_log_p: Array) -> tuple:
        d_switch = d_log_p * (saved.generated - sigmoid(saved.switch))
        return None, d_log_p * saved.generated, d_switch[..., None], d_log_p[..., None] * saved.per_attention, None

    def relevance(self, saved: CopyRecord, flow: Flow, r_word: Array) -> tuple:
        """Each position that holds the word gets its copied share directly. The switch is a gate and takes none."""
        unit = r_word / saved.start
        r_source = backend_of(unit).matmul(unit.swapaxes(0, 1), saved.copied).swapaxes(0, 1)
        flow.route(COPY_ROUTE, r_source)
        return unit * saved.at_logit, None, None, None, r_source
