"""Train and explain a BiLSTM-with-attention classifier that is composed from the layers."""

import numpy as np

from minilrp import Adam, Gradients, Rule, Tape
from minilrp.layers import Attention, BiLSTM, Embedding, Output

WORDS = ["awful", "dull", "great", "moving", "the", "film", "was", "plot", "and", "a", "cast", "very"]
rng = np.random.default_rng(0)


def reviews(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Filler of mixed length with one word of opinion: ids, mask, and the label (0 bad, 1 good)."""
    ids, lengths, opinion = (
        rng.integers(4, len(WORDS), (count, 12)),
        rng.integers(6, 13, count),
        rng.integers(4, size=count),
    )
    ids[np.arange(count), rng.integers(lengths)] = opinion
    return ids, np.arange(12) < lengths[:, None], opinion[:, None] // 2


embedding = Embedding.random("embedding", len(WORDS), 16, rng)
encoder = BiLSTM.random("encoder", 16, 16, rng)
attention = Attention.random("attention", state=1, memory=32, width=16, rng=rng)
classes = Output.random("classes", 32, 2, rng)


def classify(tape: Tape, ids: np.ndarray, mask: np.ndarray, labels: np.ndarray) -> tuple:
    """The model is only this forward pass: the tape gives both its gradients and its relevance."""
    words = tape.input(ids, "words")
    memory, _, _ = tape(encoder, tape(embedding, words), mask=mask)
    context, _ = tape(attention, np.ones((len(ids), 1, 1), np.float32), memory, mask=mask)  # one learned query
    return words, *tape(classes, context, words=labels)


optimizer = Adam([embedding, encoder, attention, classes], rate=0.01, clip=2)
for _ in range(150):
    tape, gradients = Tape(), Gradients()
    _, _, log_p = classify(tape, *reviews(32))
    tape.backward({log_p: np.full_like(log_p.data, -1 / 32)}, gradients)  # the mean cross-entropy
    optimizer.step(gradients)

tape, (ids, mask, labels) = Tape(), reviews(100)
words, logit, log_p = classify(tape, ids, mask, labels)
maps = tape.relevance({logit: logit.data[None]}, Rule()).inputs[words][0]  # one map for each review
print(" ".join(f"{WORDS[word]}({value:+.1f})" for word, value in zip(ids[0, mask[0]], maps[0], strict=False)))
print(f"accuracy: {np.mean(np.exp(log_p.data) > 0.5):.0%}")
print(f"the opinion is the top word: {np.mean(ids[np.arange(100), maps.argmax(1)] < 4):.0%}")
