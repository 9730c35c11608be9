"""Compiles CUDA source with g++ and runs it on fibers."""

import ctypes
import functools
import hashlib
import os
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
_LIBRARIES = HERE / "__pycache__"
_FLAGS = ("-std=c++17", "-O1", "-shared", "-fPIC", "-fvisibility=hidden", "-fcf-protection=none", "-U_FORTIFY_SOURCE")
_KERNEL_FLAGS = ("-fsanitize=bounds", "-fno-builtin", "-fno-gnu-unique", "-fno-strict-aliasing", "-nostdlib")


class KernelFault(RuntimeError):
    """A kernel did what is undefined on a GPU."""


def _library(source, *flags):
    """Libraries are kept beside the byte code, under a hash of all that they were made from."""
    digest = hashlib.sha256(repr((source, _FLAGS, flags, (HERE / "cuda_on_host.h").read_text())).encode())
    path = _LIBRARIES / f"{digest.hexdigest()[:20]}.so"
    if not path.exists():
        _LIBRARIES.mkdir(exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        command = ["g++", *_FLAGS, *flags, f"-I{HERE}", "-xc++", "-", "-o", partial, "-lm", "-lc"]
        done = subprocess.run(command, input=source, text=True, capture_output=True)
        if done.returncode:
            raise OSError(done.stderr)
        partial.replace(path)
    return path


@functools.cache
def _scheduler():
    library = ctypes.CDLL(_library((HERE / "scheduler.cpp").read_text()), ctypes.RTLD_GLOBAL)
    library.launch.argtypes = [ctypes.c_void_p] * 3 + [ctypes.c_int] * 2 + [ctypes.c_bool] * 2
    library.launch.restype = ctypes.c_char_p
    return library


@functools.cache
def compile_for_host(source, name):
    """A function (packed arguments, blocks, threads, cooperative, backwards) that launches the kernel."""
    scheduler, (kind, size) = _scheduler(), re.search(rf"^ENTRY\({name}, (.+), (\d+)\)$", source, re.MULTILINE).groups()
    call = f'extern "C" __global__ void call(const {kind}* packed) {{ {name}(*packed); }}'
    library = ctypes.CDLL(_library(f'#include "cuda_on_host.h"\n{source}\n{call}', *_KERNEL_FLAGS))

    def launch(packed, *options):
        assert (packed.size, packed.nbytes) == (1, int(size))
        if failure := scheduler.launch(library.call, library.spoil_shared_memory, packed.ctypes.data, *options):
            raise KernelFault(f"{name}: {failure.decode()}")

    return launch
