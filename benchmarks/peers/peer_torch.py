"""The PyTorch peer: the summarizer as a careful PyTorch user writes it, with LRP by gradient x input."""

import torch
import torch.nn.functional as F
from torch import nn


class Summarizer(nn.Module):
    def __init__(self, vocab=50_000, embed=128, hidden=256, pointer=False, coverage=False):
        super().__init__()
        self.hidden, self.vocab = hidden, vocab
        self.embedding = nn.Embedding(vocab, embed)
        self.forward_lstm = nn.LSTM(embed, hidden, batch_first=True)
        self.backward_lstm = nn.LSTM(embed, hidden, batch_first=True)
        self.decoder = nn.LSTMCell(embed + 2 * hidden, hidden)
        self.keys = nn.Linear(2 * hidden, hidden, bias=False)
        self.query = nn.Linear(hidden, hidden)
        self.score = nn.Linear(hidden, 1, bias=False)
        self.mix = nn.Linear(3 * hidden, hidden)
        self.output = nn.Linear(hidden, vocab)
        self.switch = nn.Linear(3 * hidden + embed, 1) if pointer else None
        self.coverage = nn.Linear(1, hidden, bias=False) if coverage else None

    def encode(self, source):
        x = self.embedding(source)
        left, (hl, cl) = self.forward_lstm(x)
        right, (hr, cr) = self.backward_lstm(x.flip(1))
        return torch.cat([left, right.flip(1)], -1), (hl + hr)[0], (cl + cr)[0]

    def attend(self, memory, keys, h, covered=None):
        inner = keys + self.query(h)[:, None]
        if self.coverage is not None:
            inner = inner.addcmul_(covered[..., None], self.coverage.weight[:, 0])
        weights = self.score(inner.tanh_())[..., 0].softmax(-1)
        return torch.bmm(weights[:, None], memory)[:, 0], weights

    def features(self, source, previous):
        memory, h, c = self.encode(source)
        keys, context = self.keys(memory), memory.new_zeros(len(source), 2 * self.hidden)
        rows = []
        for y in self.embedding(previous).unbind(1):
            h, c = self.decoder(torch.cat([y, context], -1), (h, c))
            context, _ = self.attend(memory, keys, h)
            rows.append(torch.cat([h, context], -1))
        return self.mix(torch.stack(rows, 1))

    def loss(self, source, previous, target):
        real = target >= 0
        return F.cross_entropy(self.output(self.features(source, previous)[real]), target[real])

    def pointer_loss(self, source, previous, target):
        """Ids past the vocabulary stand for the article's own words."""

        def known(ids):
            return ids.masked_fill(ids >= self.vocab, 1)

        memory, h, c = self.encode(known(source))
        keys, context = self.keys(memory), memory.new_zeros(len(source), 2 * self.hidden)
        words, covered, steps = self.embedding(known(previous)), memory.new_zeros(source.shape), []
        for y in words.unbind(1):
            h, c = self.decoder(torch.cat([y, context], -1), (h, c))
            context, weights = self.attend(memory, keys, h, covered)
            steps.append((torch.cat([h, context], -1), weights, torch.minimum(weights, covered).sum(-1)))
            covered = covered + weights
        (rows, attention, repeated), real = (torch.stack(part, 1) for part in zip(*steps)), target >= 0
        copied = (attention * (source[:, None] == target[..., None])).sum(-1)[real]
        generate = self.switch(torch.cat([rows, words], -1)).sigmoid()[real][:, 0]
        chosen = F.cross_entropy(self.output(self.mix(rows[real])), known(target[real]), reduction="none")
        probability = generate * (-chosen).exp() * (target[real] < self.vocab) + (1 - generate) * copied
        return -probability.clamp(min=1e-12).log().mean() + (0 if self.coverage is None else repeated[real].mean())

    @torch.no_grad()
    def greedy(self, source, steps):
        memory, h, c = self.encode(source)
        keys, context = self.keys(memory), memory.new_zeros(len(source), 2 * self.hidden)
        word, words = torch.full((len(source),), 2), []
        for _ in range(steps):
            h, c = self.decoder(torch.cat([self.embedding(word), context], -1), (h, c))
            context, _ = self.attend(memory, keys, h)
            word = self.output(self.mix(torch.cat([h, context], -1))).argmax(-1)
            words.append(word)
        return torch.stack(words, 1)


def _tanh(z):
    """tanh in value, the identity for relevance."""
    return z * torch.where(z == 0, 1.0, torch.tanh(z) / z).detach()


def _cell(x, h, c, w_ih, w_hh, bias):
    """An LSTM step whose gates carry no gradient; only the candidate's weights enter the graph."""
    n = h.shape[-1]
    with torch.no_grad():
        gates = torch.sigmoid(F.linear(x, w_ih, bias) + F.linear(h, w_hh))
    g = _tanh(F.linear(x, w_ih[2 * n : 3 * n], bias[2 * n : 3 * n]) + F.linear(h, w_hh[2 * n : 3 * n]))
    c = gates[..., n : 2 * n] * c + gates[..., :n] * g
    return gates[..., 3 * n :] * _tanh(c), c


def saliency(model, source, summary, batched=True):
    """LRP-0 maps [len(summary), len(source)] of one article."""
    x = model.embedding(source).detach().requires_grad_()
    states = []
    for lstm, inputs in ((model.forward_lstm, x), (model.backward_lstm, x.flip(0))):
        h = c = x.new_zeros(model.hidden)
        rows, bias = [], lstm.bias_ih_l0 + lstm.bias_hh_l0
        for row in inputs.unbind(0):
            h, c = _cell(row, h, c, lstm.weight_ih_l0, lstm.weight_hh_l0, bias)
            rows.append(h)
        states.append((torch.stack(rows), h, c))
    memory = torch.cat([states[0][0], states[1][0].flip(0)], -1)
    h, c = states[0][1] + states[1][1], states[0][2] + states[1][2]
    keys, context = model.keys(memory.detach()), x.new_zeros(2 * model.hidden)
    d, rows = model.decoder, []
    for y in model.embedding(torch.cat([torch.tensor([2]), summary[:-1]])):
        h, c = _cell(torch.cat([y, context]), h, c, d.weight_ih, d.weight_hh, d.bias_ih + d.bias_hh)
        with torch.no_grad():
            weights = model.score(torch.tanh(keys + model.query(h)))[:, 0].softmax(-1)
        context = weights @ memory
        rows.append(torch.cat([h, context]))
    logits = (model.mix(torch.stack(rows)) * model.output.weight[summary]).sum(-1)
    if batched:
        (grads,) = torch.autograd.grad(logits, x, torch.eye(len(summary), dtype=x.dtype), is_grads_batched=True)
    else:
        grads = torch.stack([torch.autograd.grad(z, x, retain_graph=True)[0] for z in logits])
    return (grads * x.detach()).sum(-1)
