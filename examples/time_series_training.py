"""Makes time_series.npz. This script alone needs PyTorch."""

from pathlib import Path

import numpy as np
import torch

torch.manual_seed(0)
model = torch.nn.ModuleDict({"lstm": torch.nn.LSTM(2, 8, batch_first=True), "head": torch.nn.Linear(8, 1)})
optimizer = torch.optim.AdamW(model.parameters(), 0.02, weight_decay=0.02)
for _ in range(1500):
    values, marked = torch.rand(64, 20) * 2 - 1, (torch.rand(64, 20).argsort(1) < 2).float()
    predicted = model["head"](model["lstm"](torch.stack([values, marked], -1))[0][:, -1])[:, 0]
    optimizer.zero_grad()
    (predicted - (values * marked).sum(1)).square().mean().backward()
    optimizer.step()
np.savez(Path(__file__).with_name("time_series.npz"), **model.state_dict())
