"""Holds every contender to AVX2 on a processor that has AVX-512, and checks that each obeyed."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

_HELD = "MINILRP_BENCHMARK_AVX2"
#: Each library reads its own setting as it loads, so these are for the processes that the benchmark starts.
SETTINGS = {
    _HELD: "1",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2,+f16c",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
    "ATEN_CPU_CAPABILITY": "avx2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
    "CT2_FORCE_CPU_ISA": "AVX2",
}
_YNNPACK_UP_TO_AVX2 = 0x7F  # its flags from SSE2 to FMA


def held() -> bool:
    return _HELD in os.environ


def hold_jax() -> None:
    """XLA's setting does not reach YNNPACK, which does its products and has no setting of its own.

    Switching YNNPACK off would make JAX slower than it is on an AVX2 processor. So this process clears the AVX-512
    flags that YNNPACK detected, before its first product. The library must be loaded.
    """
    start, path = re.search(r"^(\w+)-.* (/.*libjax_common\.so)$", Path("/proc/self/maps").read_text(), re.M).groups()
    symbols = subprocess.run(["nm", path], capture_output=True, text=True, check=True).stdout

    def address(symbol: str) -> int:
        found = re.search(rf"^(\w+) \w {symbol}$", symbols, re.M)
        if not found:
            raise SystemExit(f"this JAX cannot be held to AVX2: it has no symbol {symbol}")
        return int(start, 16) + int(found[1], 16)

    ctypes.CFUNCTYPE(ctypes.c_uint64)(address("_ZN3ynn24get_supported_arch_flagsEv"))()  # detects them, once
    ctypes.c_uint64.from_address(address("_ZZN3ynn24get_supported_arch_flagsEvE5flags")).value &= _YNNPACK_UP_TO_AVX2


def check_libraries() -> None:
    """Asks the libraries that this process has loaded. `check_rates` does not take their word for it."""
    from minilrp.kernels.cpu.tile import PANEL_BYTES

    obeyed = {
        "Numba": PANEL_BYTES == 2 * 32,
        "NumPy": not any(re.search("512|V4", name) for name in np.show_config("dicts")["SIMD Extensions"]["found"]),
    }
    if "torch" in sys.modules:
        obeyed["PyTorch"] = sys.modules["torch"].backends.cpu.get_cpu_capability() == "AVX2"
    if not all(obeyed.values()):
        raise SystemExit(f"{' and '.join(name for name in obeyed if not obeyed[name])} did not keep to AVX2")


def check_rates(rates: dict[str, float]) -> None:
    """OpenBLAS's AVX2 products are near that instruction set's limit, so a far faster product used wider vectors."""
    if faster := [name for name, rate in rates.items() if rate > 1.3 * rates["NumPy"]]:
        raise SystemExit(f"{' and '.join(faster)} did not keep to AVX2, or the machine is busy: {rates}")
