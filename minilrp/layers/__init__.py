"""The layers. Each has `forward`, `backward` and `relevance`; see `minilrp.engine.layer.Layer`."""

from .activations import Tanh
from .attention import Attention
from .bilstm import BiLSTM
from .copying import CopyMixture
from .coverage import CoverageLoss
from .decoder import Decoder
from .dense import Dense
from .embedding import Embedding
from .joins import Concatenate, SumDirections
from .lstm import LSTM
from .output import Output
from .pytorch import lstm_stack

__all__ = [
    "LSTM", "Attention", "BiLSTM", "Concatenate", "CopyMixture", "CoverageLoss", "Decoder", "Dense", "Embedding",
    "Output", "SumDirections", "Tanh", "lstm_stack",
]  # fmt: skip
