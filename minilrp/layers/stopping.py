"""A place where a position's relevance may stop, and go straight to its token."""

from dataclasses import dataclass

from minilrp.engine.backend import Array
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Gradients, Layer
from minilrp.engine.rules import Rule

STOPPED_EARLY = "stopped early"


@dataclass(frozen=True, kw_only=True, eq=False)
class StopRule(Rule):
    going: Array = None  # [maps, batch, positions]: where relevance goes on; by default, everywhere


class Stop(Layer):
    """y = x. The second input [batch, positions] stands for the tokens, and gets the relevance that stops here."""

    def forward(self, x: Array, tokens: Array) -> tuple[Array, None]:
        return x, None

    def backward(self, saved: None, gradients: Gradients, d_y: Array) -> tuple:
        return d_y, None

    def relevance(self, saved: None, flow: Flow, r_y: Array) -> tuple:
        if (going := StopRule.of(flow.rule(self)).going) is None:
            return r_y, None
        stopped = r_y.sum(-1) * ~going
        flow.route(STOPPED_EARLY, stopped)
        return r_y * going[..., None], stopped
