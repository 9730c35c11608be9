"""The layers. Each has `forward`, `backward` and `relevance`; see `minilrp.engine.layer.Layer`."""

from .activations import GELU, Activation, ReLU, Sigmoid, SiLU, Tanh
from .attention import Attention
from .bilstm import BiLSTM
from .copying import CopyMixture
from .coverage import CoverageLoss
from .decoder import Decoder
from .dense import Dense
from .embedding import Embedding
from .joins import Add, Concatenate, SumDirections
from .lstm import LSTM
from .norms import LayerNorm, RMSNorm
from .output import Output
from .pytorch import lstm_stack
from .rules import AttentionRule, CopyRule, with_attention_cut

__all__ = [
    "GELU", "LSTM", "Activation", "Add", "Attention", "AttentionRule", "BiLSTM", "Concatenate", "CopyMixture",
    "CopyRule", "CoverageLoss", "Decoder", "Dense", "Embedding", "LayerNorm", "Output", "RMSNorm", "ReLU", "SiLU",
    "Sigmoid", "SumDirections", "Tanh", "lstm_stack", "with_attention_cut",
]  # fmt: skip
