"""Trains three small PyTorch models on data with planted evidence. This script needs PyTorch; its results do not.

Each NAME.npz holds the model's state_dict, the names of its `classes`, and 50 examples that it was not trained on:
their `labels`, a mask of the planted `evidence` [example, position], and either `texts` or `series`. The two models
of text also have their `words`, of which the first two are <pad> and <unk>.
"""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

FILLER = """the a this that film story plot cast scene actor music ending was is and but with of in on we they saw
    thought felt seemed quite very rather today report said people week city after before new"""
OPINIONS = {"negative": "awful dull boring clumsy", "positive": "great moving superb charming"}
PHRASES = {"business": "interest rate", "sport": "home run", "science": "black hole"}
SHORTEST, LONGEST = 15, 40


class Data(NamedTuple):
    x: np.ndarray  # ids [examples, time], or numbers [examples, time, sensors]
    mask: np.ndarray
    labels: np.ndarray
    evidence: np.ndarray


def vocabulary(planted: dict[str, str]) -> list[str]:
    return ["<pad>", "<unk>", *FILLER.split(), *" ".join(planted.values()).split()]


def filler(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    lengths = rng.integers(SHORTEST, LONGEST + 1, count)
    return rng.integers(2, len(vocabulary({})), (count, LONGEST)), lengths


def stretch(starts: np.ndarray, length: np.ndarray | int) -> np.ndarray:
    return (np.arange(LONGEST) >= starts[:, None]) & (np.arange(LONGEST) < (starts + length)[:, None])


def reviews(count: int, rng: np.random.Generator) -> Data:
    """Filler with one word of opinion."""
    (ids, lengths), opinion = filler(count, rng), rng.integers(8, size=count)
    evidence, mask = stretch(rng.integers(lengths), 1), stretch(0 * lengths, lengths)
    ids[evidence] = len(vocabulary({})) + opinion
    return Data(ids * mask, mask, opinion // 4, evidence)


def topics(count: int, rng: np.random.Generator) -> Data:
    """Filler with one phrase of two words. Another topic's word stands alone near the start, as a decoy."""
    (ids, lengths), labels, first = filler(count, rng), rng.integers(3, size=count), len(vocabulary({}))
    evidence, mask = stretch(rng.integers(5, lengths - 1), 2), stretch(0 * lengths, lengths)
    ids[evidence] = (first + 2 * labels[:, None] + np.arange(2)).ravel()
    ids[stretch(rng.integers(4, size=count), 1)] = first + (2 * labels + rng.integers(2, 6, count)) % 6
    return Data(ids * mask, mask, labels, evidence)


def sensors(count: int, rng: np.random.Generator) -> Data:
    """Three noisy sensors, one of which rises for two steps. The class is that sensor."""
    x, labels = rng.normal(0, 0.3, (count, LONGEST, 3)), rng.integers(3, size=count)
    evidence = stretch(rng.integers(LONGEST - 1, size=count), 2)
    x += 2 * evidence[..., None] * np.eye(3)[labels, None]
    return Data(x.astype(np.float32), np.ones((count, LONGEST), bool), labels, evidence)


class Reviews(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(vocabulary(OPINIONS)), 12)
        self.lstm = nn.LSTM(12, 12, batch_first=True, bidirectional=True)
        self.hidden, self.dropout, self.head = nn.Linear(24, 16), nn.Dropout(0.2), nn.Linear(16, 2)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        lengths = mask.sum(1)
        packed = nn.utils.rnn.pack_padded_sequence(self.embedding(ids), lengths, batch_first=True, enforce_sorted=False)
        states, _ = nn.utils.rnn.pad_packed_sequence(self.lstm(packed)[0], batch_first=True)
        return self.head(self.dropout(self.hidden(states.sum(1) / lengths[:, None]).relu()))


class Sensors(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru, self.head = nn.GRU(3, 12, num_layers=2, batch_first=True), nn.Linear(12, 3)

    def forward(self, series: Tensor, mask: Tensor) -> Tensor:
        return self.head(self.gru(series)[0][:, -1])


class Topics(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(len(vocabulary(PHRASES)), 12)
        self.conv, self.head = nn.Conv1d(12, 16, 3, padding=1), nn.Linear(16, 3)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        features = self.conv((self.embedding(ids) * mask[..., None]).transpose(1, 2)).relu()
        return self.head(features.masked_fill(~mask[:, None], -torch.inf).amax(2))


class Task(NamedTuple):
    model: type[nn.Module]
    data: Callable[[int, np.random.Generator], Data]
    classes: list[str]
    words: list[str] | None = None


TASKS = {
    "reviews": Task(Reviews, reviews, list(OPINIONS), vocabulary(OPINIONS)),
    "sensors": Task(Sensors, sensors, ["sensor 0", "sensor 1", "sensor 2"]),
    "topics": Task(Topics, topics, list(PHRASES), vocabulary(PHRASES)),
}


def train(task: Task, rng: np.random.Generator) -> nn.Module:
    """Some positions are blanked, as a deletion test will do. Without its evidence, an example favours no class."""
    model, classes = task.model(), len(task.classes)
    optimizer = torch.optim.AdamW(model.parameters(), 0.01, weight_decay=0.1)
    for _ in range(600):
        x, mask, labels, evidence = task.data(64, rng)
        erased = rng.random((64, 1)) < 0.2
        x[(evidence & erased) | (mask & ~evidence & (rng.random(mask.shape) < 0.05))] = 1 if task.words else 0
        target = torch.tensor(np.where(erased, 1 / classes, np.eye(classes)[labels]))
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(torch.tensor(x), torch.tensor(mask)), target).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
    return model.eval()


if __name__ == "__main__":
    for name, task in TASKS.items():
        torch.manual_seed(0)
        model, test = train(task, np.random.default_rng(0)), task.data(50, np.random.default_rng(1))
        extras = {"classes": task.classes, "labels": test.labels, "evidence": test.evidence}
        if task.words:
            extras |= {"words": task.words, "texts": [" ".join(task.words[n] for n in ids if n) for ids in test.x]}
        else:
            extras |= {"series": test.x}
        np.savez_compressed(Path(__file__).with_name(f"{name}.npz"), **model.state_dict(), **extras)
        predicted = model(torch.tensor(test.x), torch.tensor(test.mask)).argmax(1).numpy()
        print(f"{name}: {np.mean(predicted == test.labels):.0%} right")
