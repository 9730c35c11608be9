"""Makes pytorch_lstm.npz; needs PyTorch."""

from pathlib import Path

import numpy as np
import torch
from torch.nn.utils import rnn

torch.manual_seed(0)
lstm = torch.nn.LSTM(4, 7, num_layers=2, bidirectional=True, batch_first=True)
x, lengths = torch.randn(3, 9, 4, requires_grad=True), torch.tensor([9, 6, 2])
packed, (h, c) = lstm(rnn.pack_padded_sequence(x, lengths, batch_first=True))
y, mask = rnn.pad_packed_sequence(packed, batch_first=True)[0], torch.arange(9) < lengths[:, None]
d_y = torch.randn_like(y) * mask[..., None]
y.backward(d_y)
arrays = {"x": x, "mask": mask, "y": y, "h": h, "c": c, "d_y": d_y, "d_x": x.grad}
for name, weight in lstm.named_parameters():
    arrays |= {f"weights.{name}": weight, f"gradients.{name}": weight.grad}
np.savez(Path(__file__).with_name("pytorch_lstm.npz"), **{name: a.detach().numpy() for name, a in arrays.items()})
