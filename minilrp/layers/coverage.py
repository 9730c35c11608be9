"""The coverage loss (See et al., 2017)."""

from minilrp.engine.backend import Array, backend_of
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer


class CoverageLoss(Layer):
    """attention [batch, time, source] -> sum_s min(a_ts, covered_ts), where covered_t is the sum of the earlier a."""

    def forward(self, attention: Array) -> tuple[Array, tuple[Array, Array]]:
        covered = backend_of(attention).xp.zeros_like(attention)
        covered[:, 1:] = attention[:, :-1].cumsum(1)
        loss = backend_of(attention).xp.minimum(attention, covered).sum(-1)
        return loss, (attention, covered)

    def backward(self, saved: tuple[Array, Array], gradients: Gradients, d_loss: Array) -> Array:
        attention, covered = saved
        d_attention = d_loss[..., None] * (attention < covered)
        d_covered = d_loss[..., None] - d_attention
        d_attention[:, :-1] += d_covered[:, :0:-1].cumsum(1)[:, ::-1]
        return d_attention

    def relevance(self, saved: tuple[Array, Array], flow: Flow, r_loss: Array) -> None:
        """The loss steers training and is no part of a prediction, so nothing is explained through it."""
        flow.absorb(self.name, r_loss)
