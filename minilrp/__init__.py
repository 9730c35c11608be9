"""Which words of an article made a neural summarizer write each word, and can that answer be trusted?"""

import importlib
from typing import Any

# Loaded on first use, so that `minilrp --help` does not wait for NumPy and Numba.
_HOMES = {
    "models.lstm.model": ["Summarizer", "load"],
    "attribution.explain": ["explain", "inspect"],
    "attribution.explanation": ["Explanation"],
    "validation.validate": ["validate"],
    "validation.result": ["Validation"],
    "validation.counterfactual": ["counterfactual"],
    "results": ["load_results", "save_results"],
    "training.loop": ["train"],
    "text.readers": ["Example", "read"],
    "engine.tape": ["Tape"],
    "engine.layer": ["Gradients", "Layer"],
    "engine.checks": ["check_conservation", "check_gradients"],
    "engine.rules": ["AlphaBeta", "Epsilon", "Gamma", "Proportional", "Rule", "Uniform"],
    "errors": ["MinilrpError"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'minilrp' has no attribute {name!r}")
    return getattr(importlib.import_module(f"minilrp.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
