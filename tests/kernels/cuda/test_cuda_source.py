"""The .cu source compiles for real cards, and the checks on the host notice what is taken out of it."""

import re
import sys
from pathlib import Path

import kernel_cases
import numpy as np
import pytest
from kernel_cases import CASES, assert_parity

import minilrp.kernels

SOURCES = {path.name: path.read_text() for path in Path(minilrp.kernels.__path__[0], "cuda").glob("*.cu*")}
KERNELS = {
    name: file for file, text in sorted(SOURCES.items()) if file.endswith(".cu")
    for name in re.findall(r"^struct (\w+) \{", text, re.MULTILINE)
}  # fmt: skip


@pytest.mark.parametrize("name", KERNELS)
def test_compiles_for_real_cards(emulation, emulated, name):
    launcher, nvrtc = sys.modules["minilrp.kernels.cuda.launcher"], emulation.real_cupy.cuda.nvrtc
    kernel = launcher.Kernel(KERNELS[name], name)
    for precision in launcher.PRECISIONS.values():
        for architecture in ("sm_80", "sm_90"):
            program = nvrtc.createProgram(kernel.source(precision), kernel.file, [], [])
            try:
                nvrtc.compileProgram(program, [*launcher.OPTIONS, f"-arch={architecture}", "-ftz=true"])
            finally:
                assert not nvrtc.getProgramLog(program).strip("\0")
            assert kernel.entry.encode() in nvrtc.getCUBIN(program)
            # The read-only cache would not show what other blocks wrote before a barrier.
            assert not (kernel.cooperative and b"ld.global.nc" in nvrtc.getPTX(program))
            nvrtc.destroyProgram(program)


def test_every_kernel_matches_numba_when_the_last_thread_runs_first(emulated, machine):
    machine.backwards = True
    for case, sizes in CASES:
        assert_parity(emulated, case, sizes, np.float32)
    assert machine.kernels == {f"run_{name}" for name in KERNELS}


# Each barrier, by its comment, and a kernel that needs it.
BARRIERS = {
    "all values are written": "SoftmaxRows",
    "all values are read": "AttentionBackward",
    "this block's results are written": "AttentionForward",
    "every block has arrived": "AddRows",
    "the stretch is staged": "LstmForward",
    "the stretch is used up": "LstmForward",
    "every slice's sums are written": "LstmForward",
    "the sums are read": "LstmBackward",
    "the last step's state is whole": "LstmForward",
    "d_z of this step is whole": "LstmBackward",
    "r_units of this step is whole": "LstmRelevance",
    "the query is whole": "AttentionForward",
    "the scores are whole": "AttentionForward",
    "the weights are staged": "AttentionForward",
    "the weights are used up": "AttentionForward",
    "d_weights is whole": "AttentionBackward",
    "d_query and the parts of d_covered are whole": "AttentionBackward",
    "the choice is made": "AdvanceBeams",
    "the choice is carried out": "AdvanceBeams",
    "the stretches are summed": "AddRows",
}
BOUNDS = [
    ("LstmForward", "top + r < rows && ", ""),
    ("LstmForward", " && near + thread() < depth", ""),
    ("LstmForward", "b < batch && j < h", "b < batch"),
    ("LstmBackward", " && weight_column < weight.size(1)", ""),
    ("LstmBackward", "if (slice < ROWS)", ""),
    ("LstmRelevance", " && column < columns", ""),
    ("AttentionForward", "min(first + i, source - 1), j", "first + i, j"),
    ("AttentionForward", "warp() == 0 && j < width", "warp() == 0"),
    ("AttentionBackward", "if (first + i < source)", ""),
    ("BestWords", "if (w >= vocabulary) ", ""),
    ("AdvanceBeams", "if (choice.best_parent >= 0) ", ""),
    ("AddRows", "i < count && ", ""),
]


def assert_noticed(emulation, emulated, machine, kernel, text, replacement):
    assert text in SOURCES["common.cuh"] + SOURCES[KERNELS[kernel]]
    case = getattr(kernel_cases, re.sub(r"\B([A-Z])", r"_\1", kernel).lower())
    machine.edit = kernel, text, replacement

    def check():
        for machine.backwards in (False, True):
            for sizes in (sizes for other, sizes in CASES if other is case):
                assert_parity(emulated, case, sizes, np.float32)

    try:
        with pytest.raises((AssertionError, emulation.KernelFault)):
            check()
    finally:
        sys.modules["minilrp.kernels.cuda.launcher"]._arrivals.cache_clear()  # a kernel may have died at a barrier


def test_every_barrier_is_listed():
    found = re.findall(r"(?:__syncthreads|grid\.sync)\(\);(?:  // )?(.*)", "".join(SOURCES.values()))
    assert sorted(found) == sorted(BARRIERS)


@pytest.mark.parametrize("comment", BARRIERS)
def test_a_missing_barrier_is_noticed(emulation, emulated, machine, comment):
    line = re.search(rf"\S+\(\);  // {comment}\n", "".join(SOURCES.values()))[0]
    assert_noticed(emulation, emulated, machine, BARRIERS[comment], line, ";\n")


@pytest.mark.parametrize(("kernel", "text", "replacement"), BOUNDS)
def test_a_missing_bounds_check_is_noticed(emulation, emulated, machine, kernel, text, replacement):
    assert_noticed(emulation, emulated, machine, kernel, text, replacement)
