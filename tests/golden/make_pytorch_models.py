"""Makes pytorch_models.npz; needs PyTorch."""

import runpy
from pathlib import Path

import numpy as np
import torch
from torch import nn

EXAMPLES, arrays = Path(__file__).parents[2] / "examples", {}


def record(name, model, run, x, mask):
    x, mask = torch.tensor(x, requires_grad=x.dtype.kind == "f"), torch.tensor(mask)
    y = run(x, mask)
    d_y = torch.randn_like(y)
    y.backward(d_y)
    found = {"x": x, "mask": mask, "y": y, "d_y": d_y} | ({"d_x": x.grad} if x.requires_grad else {})
    found |= {f"gradients/{key}": weight.grad for key, weight in model.named_parameters()}
    arrays.update({f"{name}/{key}": array.detach().numpy() for key, array in found.items()})


torch.manual_seed(0)
for name, task in runpy.run_path(EXAMPLES / "pytorch_training.py")["TASKS"].items():
    model, saved = task.model().eval(), np.load(EXAMPLES / f"{name}.npz")
    model.load_state_dict({key: torch.tensor(saved[key]) for key in model.state_dict()})
    record(name, model, model, *task.data(4, np.random.default_rng(2))[:2])

# The options that those three do not use. Each row runs alone, so no convention for padding enters.
options = nn.ModuleDict(
    {
        "wide": nn.Conv1d(3, 4, 3, stride=2, padding=3, dilation=2),
        "same": nn.Conv1d(4, 5, 4, padding="same", bias=False),
        "valid": nn.Conv1d(5, 4, 2),
        "norm": nn.LayerNorm(4),
        "gru": nn.GRU(4, 3, num_layers=2, bidirectional=True, batch_first=True),
        "rms": nn.RMSNorm(6, 1e-6),
    }
)
for weight in options.parameters():
    nn.init.normal_(weight, std=0.5)


def alone(x):
    x = options["valid"](nn.functional.gelu(options["same"](nn.functional.silu(options["wide"](x.T))))).T
    h = options["gru"](options["norm"](x))[1]
    return options["rms"](torch.cat([h[-2], h[-1]])).sigmoid()


x, mask = np.random.default_rng(0).standard_normal((3, 12, 3), np.float32), np.arange(12) < np.array([[12], [7], [2]])
record("options", options, lambda x, mask: torch.stack([alone(x[n, mask[n]]) for n in range(3)]), x, mask)
arrays |= {f"options/weights/{key}": weight.numpy() for key, weight in options.state_dict().items()}
np.savez_compressed(Path(__file__).with_name("pytorch_models.npz"), **arrays)
