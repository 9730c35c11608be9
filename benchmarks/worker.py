"""One contender in a process of its own, so that thread pools do not meet and peak memory is its own."""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

from minilrp.engine.backend import choose_backend

from . import avx2, contenders, single_kernels
from .measuring import median_seconds, peak_bytes
from .works import WORKS


def check(result: Any, expected: Path, contender: str, words: bool = False) -> None:
    """minilrp runs first and leaves its result; every other contender must agree with it."""
    found = np.concatenate([np.ravel(part) for part in result]).astype(np.float64)
    if contender == "minilrp":
        np.save(expected, found)
        return
    ours = np.load(expected)
    # A near tie may send one article's greedy decoding another way.
    gap, allowed = (
        ((found != ours).mean(), 0.1) if words else (np.linalg.norm(found - ours) / np.linalg.norm(ours), 2e-3)
    )
    if not gap <= allowed:
        raise SystemExit(f"{contender} disagrees with minilrp by {gap:.2g}")


def check_work(name: str, contender: str, device: str, data: str | None, folder: str) -> bool:
    """False if the contender has no such model."""
    work = WORKS[name]
    inputs = work.inputs(data)
    if work.mixed:  # the peers mask no padding, so the longest article is compared on its own
        inputs = inputs._replace(sources=inputs.sources[:1], summaries=inputs.summaries[:1])
    timed = contenders.CONTENDERS[contender](work, inputs, device, checking=True)
    if timed is not None:
        check(timed(), Path(folder, "expected.npy"), contender, words=work.job == "greedy")
    return timed is not None


def time_work(name: str, contender: str, device: str, data: str | None) -> dict[str, float]:
    work = WORKS[name]
    inputs = work.inputs(data)
    seconds = median_seconds(contenders.CONTENDERS[contender](work, inputs, device, checking=False), 1.0)
    return {"seconds": seconds, "bytes": peak_bytes(), "operations": work.operations(inputs)}


def time_kernels(contender: str, device: str, folder: str) -> dict[str, float]:
    times = {}
    for kernel in single_kernels.KERNELS:
        for size in single_kernels.SIZES:
            work, name = (
                single_kernels.CONTENDERS[contender](kernel, size, device),
                f"{kernel}, {' x '.join(map(str, size))}",
            )
            check(work(), Path(folder, f"{name}.npy"), contender)
            times[name] = median_seconds(work, 0.3)
    return times


def product_rate(device: str, contender: str = "minilrp") -> float:
    """Operations a second in a large product. "NumPy" stands for the device's array library."""
    ops, n = choose_backend(device), 2048 if device == "cpu" else 8192
    xp = ops.xp
    if contender == "PyTorch":
        xp = contenders.import_pytorch(device)
    elif contender == "JAX":
        xp = contenders.import_jax(device).numpy
    a, multiply = xp.ones((n, n), dtype=xp.float32), ops.matmul if contender == "minilrp" else xp.matmul
    return 2 * n**3 / median_seconds(lambda: float(multiply(a, a)[0, 0]), 0.5)


if __name__ == "__main__":
    function, arguments = json.loads(sys.argv[1])
    result = {each.__name__: each for each in (check_work, time_work, time_kernels, product_rate)}[function](*arguments)
    if avx2.held():
        avx2.check_libraries()
    print(json.dumps(result))
