"""What the CUDA back end accepts and refuses, and what it says when the machine falls short."""

import importlib
import inspect
import os
import queue
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from tiny_models import random_model, random_text

from minilrp.cli.main import main
from minilrp.engine.backend import backend_of, choose_backend
from minilrp.errors import DeviceError


def test_both_back_ends_have_the_same_signatures(emulated):
    def parameters(function):
        return [(each.name, each.kind, each.default) for each in inspect.signature(function).parameters.values()]

    cpu = choose_backend("cpu")
    assert set(emulated.__all__) == {*cpu.__all__, "open_device"}
    for name in cpu.__all__:
        if inspect.isfunction(getattr(cpu, name)):
            assert parameters(getattr(emulated, name)) == parameters(getattr(cpu, name)), name


def test_the_double_keeps_host_and_device_apart(emulated, machine):
    xp, host = emulated.xp, np.ones(3)
    array = xp.asarray(host)
    assert backend_of(array) is backend_of(array.sum()) is emulated
    mixtures = [
        lambda: array + host, lambda: host * array, lambda: np.asarray(array), lambda: np.stack([array]),
        lambda: xp.concatenate([array, host]), lambda: array.__setitem__(..., host), lambda: xp.tanh(host),
        lambda: xp.add(array, array, where=True), lambda: array.sum(initial=0), lambda: xp.ones(1, device="cpu"),
    ]  # fmt: skip
    for mixture in mixtures:
        with pytest.raises(TypeError):
            mixture()
    assert machine.synchronisations == 0
    assert (float(array[0]), bool(array.any()), len(array[array > 0])) == (1, True, 3)
    assert machine.synchronisations == 3


def test_the_launcher_refuses_what_cupy_would_let_through(emulated, machine):
    launcher, xp = importlib.import_module("minilrp.kernels.cuda.launcher"), emulated.xp
    adagrad, x = launcher.Kernel("optimizers.cu", "Adagrad"), xp.ones(6, np.float32)
    wrong = [
        ((x, x, x, 1.0), TypeError, "takes 5 arguments, not 4"),
        ((x, np.ones(6, np.float32), x, 1.0, 1.0), TypeError, "gradient must be an array on the GPU"),
        ((x, xp.ones(6), x, 1.0, 1.0), TypeError, "gradient must be float32, not float64"),
        ((xp.ones(6, np.int32), x, x, 1.0, 1.0), TypeError, "float32 or float64, not int32"),
        ((x, x, x, x[0], 1.0), TypeError, "clip must be a number"),
        ((x, x, x[:5], 1.0, 1.0), ValueError, r"squares has shape \(5,\)"),
        ((x, x, x[None], 1.0, 1.0), ValueError, r"squares has shape \(1, 6\)"),
        ((x[:3], x[::2], x[:3], 1.0, 1.0), ValueError, "gradient needs a contiguous last axis"),
    ]
    for arguments, error, message in wrong:
        with pytest.raises(error, match=message):
            adagrad(1, *arguments)
    z, state, mask = xp.ones((1, 3, 8)), xp.ones((1, 4, 2)), xp.ones((1, 3), bool)
    with pytest.raises(ValueError, match="steps"):
        emulated.lstm_forward(z, state, state, emulated.pack(xp.ones((2, 8))), mask, range(4))
    with pytest.raises(ValueError, match=r"cell has shape \(1, 3, 2\), which does not fit \[b, t \+ 1, h\]"):
        emulated.lstm_forward(z, state, state[:, 1:], emulated.pack(xp.ones((2, 8))), mask, range(3))
    with pytest.raises(TypeError, match="on the GPU"):
        emulated.matmul(z[0], np.ones((8, 2)))
    assert not machine.kernels


@pytest.mark.parametrize(
    ("devices", "generation", "message"),
    [(None, 9, "driver version is insufficient.*; check"), (0, 9, "no GPU was found; check"), (1, 6, "newer GPU")],
)
def test_without_a_usable_gpu_cuda_fails_and_auto_takes_the_cpu(machine, devices, generation, message):
    machine.devices, machine.generation = devices, generation
    with pytest.raises(DeviceError, match=message):
        choose_backend("cuda")
    assert choose_backend("auto").NAME == "cpu"


@pytest.mark.parametrize("cause", ["busy or unavailable", "cuda_fp16.h", "Permission denied"])
def test_a_card_that_can_run_no_kernel_is_found_out_at_the_start(machine, emulation, cause):
    cuda = emulation.real_cupy.cuda
    machine.fault = {
        "busy or unavailable": cuda.runtime.CUDARuntimeError(46),
        "cuda_fp16.h": cuda.compiler.CompileException('cannot open "cuda_fp16.h"\nmore', "", "a.cu", (), "nvrtc"),
        "Permission denied": PermissionError(13, "Permission denied"),
    }[cause]
    with pytest.raises(DeviceError, match=f"emulated cannot run a first kernel .*{cause}.*; check"):
        choose_backend("cuda")
    assert choose_backend("auto").NAME == "cpu"


def test_a_command_names_its_gpu_once(machine, console, capsys, tmp_path):
    random_model().save(tmp_path / "model.h5")
    (tmp_path / "a.txt").write_text(random_text(9))
    assert main(["summarize", str(tmp_path / "a.txt"), "--model", str(tmp_path / "model.h5"), "--max-words", "2"]) == 0
    assert re.findall("Device.*", capsys.readouterr().err) == ["Device: cuda (emulated)"]


def test_compiling_is_announced_once_and_not_when_the_kernels_are_on_disk(
    emulated, machine, tmp_path, monkeypatch, caplog
):
    def notices_of_a_process():
        caplog.clear()
        launcher._announce_compiling.cache_clear()
        for name in ("Adagrad", "Adam"):
            launcher.Kernel("optimizers.cu", name)._compiled("float")
        return caplog.messages

    launcher, machine.cache = importlib.import_module("minilrp.kernels.cuda.launcher"), tmp_path / "kernels"
    monkeypatch.setenv("CUPY_CACHE_DIR", str(machine.cache))
    assert notices_of_a_process() == ["Compiling kernels for this GPU; later runs reuse them."]
    assert notices_of_a_process() == []


def test_auto_takes_the_cpu_where_cupy_cannot_make_its_cache(emulation, tmp_path):
    (tmp_path / "file").touch()
    script = "from minilrp.engine.backend import choose_backend\nprint(choose_backend('auto').NAME)"
    environment = os.environ | {"CUPY_CACHE_DIR": str(tmp_path / "file" / "kernels")}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == "cpu\n"


def test_lack_of_memory_says_what_to_do(emulated, machine):
    machine.largest_allocation, column = 2**20, emulated.zeros((1024, 1), np.float32)
    for allocate in (lambda: emulated.empty((1024, 1024), np.float32), lambda: column * column.T):
        with pytest.raises(DeviceError, match="no memory for 4 MiB more; use a smaller batch size"):
            allocate()


@pytest.fixture
def collectives(machine):
    return importlib.import_module("minilrp.kernels.cuda.collectives")


def test_each_rank_gets_a_gpu_of_its_own_before_any_kernel_runs(machine, emulation, monkeypatch):
    machine.devices, used = 2, []
    monkeypatch.setattr(emulation.runtime.RawKernel, "kernel", lambda *_, **__: used.append(machine.device))
    choose_backend("cuda", local_rank=1)
    assert used == [1]
    with pytest.raises(DeviceError, match="at least 3 processes but shows them 2 GPUs; start one"):
        choose_backend("cuda", local_rank=2)


def test_ranks_sum_their_arrays_in_place(emulated, collectives):
    post = queue.Queue()

    def work(rank):
        def broadcast(value):
            return post.get(timeout=10) if rank else post.put(value) or value

        arrays = [emulated.xp.full((2, 3), rank + 1, np.float32), emulated.xp.arange(3.0) * (rank + 1)]
        sum_in_place = collectives.summer(rank, 2, broadcast)
        sum_in_place(arrays)
        with pytest.raises(TypeError, match="contiguous"):
            sum_in_place([arrays[0].T])
        return [emulated.to_host(array).tolist() for array in arrays]

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, (0, 1))) == [[[[3] * 3] * 2, [0, 3, 6]]] * 2
