"""A Transformer's recorded pass, and the ways back through it."""

import math
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from minilrp.engine.backend import Array, backend_of, to_host
from minilrp.engine.flow import Flow
from minilrp.engine.layer import Layer
from minilrp.engine.ledger import Ledger
from minilrp.engine.matching import check_keys
from minilrp.engine.rules import Epsilon, Rule, Uniform
from minilrp.engine.tape import Tape, Value
from minilrp.layers import AttentionRule, DotProductAttention
from minilrp.layers.stopping import STOPPED_EARLY, Stop, StopRule
from minilrp.layers.transformer import Scope
from minilrp.progress import in_chunks

from ..tokens import NO_WORD, Ids, Tokens
from ..trace import EARLIER_WORDS, SOURCE_WORDS, Along, TokenMaps, Trace, Walk, ledger_without
from .gathered import BIASES, POSITIONS, SOFTMAX, GatheredWalk, Recorded, Rows
from .network import Network, Stack

_LEAST_GOING_ON = 8  # positions, however short the article
_DECODER_POSITIONS = 240  # in an encoder-decoder's decoder, the share is of the source's length but at most of this
_BYTES_A_WALK = 3 << 27
_ROWS_A_WALK = 100  # for each of the back end's GROUP: enough to pay for laying out the weights
_KINDS = {"bias": BIASES, "stabiliser": "stabilisers", "softmax": SOFTMAX, "cut": "attention cut"}


class Read(NamedTuple):
    """One stack's part of the tape."""

    vectors: Value  # [1, tokens, features]
    tokens: Value  # [1, tokens], for the relevance that stops early
    states: Value


class TransformerTrace(Trace):
    def __init__(
        self, network: Network, opening: Ids, unknown: int, source: Tokens, summary: Tokens, vectors: Array = None
    ) -> None:
        """`vectors` stand in for the source's. `unknown` is the id that stands for a deleted token."""
        self.network, self.opening, self.unknown, self.source, self.summary = network, opening, unknown, source, summary
        self.tape, self.ops, self.dtype = Tape(), backend_of(network.table), network.table.dtype
        self.vectors = network.vectors(source.ids) if vectors is None else vectors
        earlier = network.vectors(np.concatenate([opening, summary.ids[:-1]]))
        with self.tape.within(network):
            if network.encoder is None:
                self.reads = [
                    self._read(network.decoder, self.ops.xp.concatenate([self.vectors, earlier], 1), SOURCE_WORDS)
                ]
            else:
                self.reads = [self._read(network.encoder, self.vectors, SOURCE_WORDS)]
                self.reads.append(
                    self._read(network.decoder, earlier, EARLIER_WORDS, Scope(memory=self.reads[0].states))
                )
            tokens = self.ops.xp.asarray(summary.ids)
            self.logit, self.log_softmax = self.tape(network.output, self.reads[-1].states, tokens=tokens)
        self.records: dict[Layer, Any] = {node.layer: node.saved for node in self.tape.nodes}
        self.first = self.reads[-1].tokens.shape[1] - len(summary.ids)  # the decoder's position at the first choice
        self._gradients: dict[bytes, dict[str, np.ndarray]] = {}

    def _read(self, stack: Stack, vectors: Array, name: str, cross: Scope | None = None) -> Read:
        tape, positions = self.tape, self.ops.xp.arange(vectors.shape[1])
        x, tokens = tape.input(vectors, name), tape.input(self.ops.zeros(vectors.shape[:2], self.dtype), name)
        with tape.within(stack):
            bias = stack.bias(tape, positions, positions)
        return Read(x, tokens, tape(stack, x, Scope(positions, bias), cross, tokens))

    def log_p(self) -> np.ndarray:
        return to_host(self.log_softmax.data)[0].copy()

    def attention(self) -> np.ndarray:
        """The mean over all of the decoder's blocks and heads."""
        layers = [(block.cross_attention or block.attention).branch.heads for block in self.network.decoder.blocks]
        total = sum(layer.weights(self.records[layer], self.first)[0].mean(0) for layer in layers)
        return to_host(total)[:, : len(self.source.ids)] / len(layers)

    @cached_property
    def maps_at_once(self) -> int:  # type: ignore[override]
        """A few seconds' work. The walks divide them further, by the memory that each kind takes."""
        a_map = len(self.source.ids) * sum(array.size for array in self.network.decoder.parameters().values())
        return int(np.clip(2**39 // a_map, 4, 32)) * self.ops.threads()

    def relevance(self, chosen: np.ndarray, walk: Walk, inspect: bool = False) -> TokenMaps:
        check_keys(walk.rules, [self.network])
        rule_of = cache(Flow(walk.rules, crossing=(self.network,)).rule)
        if not inspect and all(_is_modified_gradient(rule_of(layer)) for layer in self.records):
            groups = self._groups(len(chosen), self._maps_gathered(chosen, walk))
            found = self.ops.spread(lambda maps: self._gathered(chosen[maps], walk, rule_of)[0], groups)
        else:
            groups = [slice(None)] if inspect else self._groups(len(chosen), self._maps_on_tape)
            found = self.ops.spread(lambda maps: self._on_tape(chosen[maps], walk, rule_of, inspect), groups)
        sources, earliers, ledgers, inspections = zip(*found[::-1], strict=True)
        ledger = Ledger.combined(np.concatenate, ledgers)
        return TokenMaps(np.concatenate(sources), np.concatenate(earliers), ledger, inspections[0])

    def _groups(self, maps: int, most: int) -> list[slice]:
        """The last words first: they take longest."""
        lanes = self.ops.threads()
        count = min(maps, lanes * -(-maps // (max(most, 1) * lanes)))
        return [slice(maps * n // count, maps * (n + 1) // count) for n in reversed(range(count))]

    def _going_on(self, walk: Walk) -> dict[Stack, int]:
        """It does not depend on the summary, so that later words cannot change a map."""
        network, tokens = self.network, len(self.source.ids)
        counted = {network.decoder: tokens}
        if network.encoder is not None:
            counted = {network.encoder: tokens, network.decoder: min(tokens, _DECODER_POSITIONS)}
        if walk.share == 1:
            return dict.fromkeys(counted, tokens + self.first + len(self.summary.ids))
        return {stack: max(math.ceil(walk.share * count), _LEAST_GOING_ON) for stack, count in counted.items()}

    def _maps_gathered(self, chosen: np.ndarray, walk: Walk) -> int:
        """Each attention keeps two arrays of heads x rows x positions; cross-attention's wait for the encoder."""
        decoded, tokens = self.first + 1 + int(np.flatnonzero(chosen.any(0))[-1]), len(self.source.ids)
        most, encoder, blocks = self._going_on(walk), self.network.encoder, self.network.decoder.blocks
        rows, waiting = min(most[self.network.decoder], decoded), 0
        if encoder is not None:
            rows, waiting = max(rows, min(most[encoder], tokens)), rows * len(blocks)
        heads = len(blocks[0].attention.branch.query.weight) // blocks[0].attention.branch.heads.size
        a_map = 2 * heads * (rows + waiting) * max(decoded, tokens) * self.dtype.itemsize
        return int(min(_BYTES_A_WALK // self.ops.threads() // a_map, _ROWS_A_WALK * self.ops.GROUP // rows))

    @cached_property
    def _maps_on_tape(self) -> int:
        """Attention's way back holds about six arrays of the size of its weights."""
        saved = [(layer, record) for layer, record in self.records.items() if isinstance(layer, DotProductAttention)]
        largest = max(record.queries.nbytes * max(record.keys.shape[1] // layer.size, 4) for layer, record in saved)
        return _BYTES_A_WALK // self.ops.threads() // (6 * largest)

    @cached_property
    def _recorded(self) -> Recorded:
        stops = (node for node in self.tape.nodes if isinstance(node.layer, Stop))
        return Recorded(self.records, {node.layer: node.outputs[0].data[0] for node in stops})

    def _start(self, walk: Walk) -> tuple[Array, Array, Array]:
        """The weight [summary tokens, features] and bias of what is explained, and its value."""
        saved = self.records[self.network.output]
        weight, bias = saved.lead if walk.from_lead else saved.logit
        return weight, bias, (weight * saved.x[0, self.first :]).sum(-1) + bias

    def _gathered(self, chosen: np.ndarray, walk: Walk, rule_of: Callable[[Layer], Rule]) -> tuple[TokenMaps, dict]:
        xp, (weight, bias, start) = self.ops.xp, self._start(walk)
        firsts, ends = chosen.argmax(1), chosen.shape[1] - chosen[:, ::-1].argmax(1)
        width = (ends - firsts).max()
        steps = np.maximum(ends - width, 0)[:, None] + np.arange(width)
        own, steps = xp.asarray(np.take_along_axis(chosen, steps, 1), self.dtype), xp.asarray(steps)
        gathered = GatheredWalk(self._recorded, rule_of, self._going_on(walk), own)
        with np.errstate(all="ignore"):  # the finished map is checked
            rows = Rows(self.first + steps, own[..., None] * weight[steps])
            tokens = gathered(self.network.encoder, self.network.decoder, rows)
        gathered.entries[BIASES] += (own * bias[steps]).sum(1)
        entries = {kind: to_host(gathered.entries[kind]).astype(float) for kind in (BIASES, POSITIONS, SOFTMAX)}
        routes = {STOPPED_EARLY: to_host(gathered.routes[STOPPED_EARLY]).astype(float)} if walk.share < 1 else {}
        ledger = Ledger(to_host((own * start[steps]).sum(1)).astype(float), entries, routes)
        return self._by_text([to_host(each) for each in tokens if each is not None], ledger), gathered.going

    def _on_tape(self, chosen: np.ndarray, walk: Walk, rule_of: Callable[[Layer], Rule], inspect: bool) -> TokenMaps:
        """Any rule, by the layers' own methods. The gathered walk says which positions go on."""
        xp, rules = self.ops.xp, {Layer: walk.rules} if isinstance(walk.rules, Rule) else dict(walk.rules)
        if walk.share < 1:
            for stop, positions in self._gathered(chosen, walk, rule_of)[1].items():
                going = xp.zeros((len(chosen), 1, len(self._recorded.inputs[stop])), bool)
                going[xp.arange(len(chosen))[:, None], 0, positions] = True
                rules[stop.name] = StopRule(going=going)
        seed = xp.asarray(chosen[:, None], self.dtype) * self._start(walk)[2]
        with np.errstate(all="ignore"):
            found = self.tape.relevance({self.log_softmax if walk.from_lead else self.logit: seed}, rules, inspect)

        def totals(read: Read) -> np.ndarray:
            nothing = xp.zeros((len(chosen), *read.tokens.shape, 1), self.dtype)
            arrived = found.inputs.get(read.vectors, nothing).sum(-1) + found.inputs.get(read.tokens, 0)
            return to_host(arrived)[:, 0]

        ledger = _by_kind(ledger_without(found.ledger, SOURCE_WORDS, EARLIER_WORDS))
        if walk.share < 1:
            ledger.routes.setdefault(STOPPED_EARLY, np.zeros(len(chosen)))
        return self._by_text(list(map(totals, self.reads)), ledger)._replace(inspection=found.inspection)

    def _by_text(self, tokens: list[np.ndarray], ledger: Ledger) -> TokenMaps:
        """From the tokens of each stack to those of the source and the summary."""
        ends = len(self.source.ids), len(self.source.ids) + len(self.opening)
        source, opening, earlier = np.split(np.concatenate(tokens, 1), ends, 1)
        if opening.size:
            ledger.entries["start token"] = opening.sum(1, float)
        return TokenMaps(source, np.pad(earlier, ((0, 0), (0, 1))), ledger)

    def gradients(self, chosen: np.ndarray, along: Along, at: float = 1.0) -> np.ndarray:
        """A walk for each map over one forward pass. At the vectors themselves, one walk serves all three products."""
        deleted = np.where(self.source.owners == NO_WORD, self.source.ids, self.unknown)
        line, trace = self.vectors - self.network.vectors(deleted), self
        if at != 1:
            point = self.vectors - (1 - at) * line
            trace = TransformerTrace(self.network, self.opening, self.unknown, self.source, self.summary, point)

        def differentiate(tokens: np.ndarray) -> np.ndarray:
            if (key := tokens.tobytes()) not in trace._gradients:
                reached = trace.tape.backward({trace.log_softmax: self.ops.xp.asarray(tokens[None], self.dtype)})
                gradient = reached[trace.reads[0].vectors][:, : len(deleted)]
                directions = {"gradient": gradient, "input": self.vectors, "line": line}
                trace._gradients[key] = {name: to_host((gradient * x).sum(-1))[0] for name, x in directions.items()}
            return trace._gradients[key][along]

        parts = in_chunks(len(chosen), 2 * self.ops.threads(), "Differentiating")
        return np.array([row for part in parts for row in self.ops.spread(differentiate, list(chosen[part]))])


def _is_modified_gradient(rule: Rule) -> bool:
    fixed = rule.products is None or isinstance(rule.products, Uniform)
    return rule.sums == Epsilon(0) and fixed and not AttentionRule.of(rule).cut


def _by_kind(ledger: Ledger) -> Ledger:
    """The tape has hundreds of lines, each named after its layer and then its kind."""
    entries = {kind: np.zeros_like(ledger.start) for kind in (BIASES, POSITIONS, SOFTMAX)}
    for name, line in ledger.entries.items():
        kind = POSITIONS if name.endswith((".heads bias", ".positions bias")) else _KINDS.get(name.split()[-1], name)
        entries[kind] = entries.get(kind, 0) + line
    return Ledger(ledger.start, entries, ledger.routes)
