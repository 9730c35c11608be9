"""The CPU back end on machines that are more confined than a workstation."""

import importlib.util
import io
import os
import runpy

import numba
import numpy as np
import pytest

from minilrp.kernels.cpu import jit, pool

KERNEL = """
from minilrp.kernels.cpu.jit import Out1, kernel

@kernel
def double(x: Out1) -> None:
    for i in range(len(x)):
        x[i] *= 2
"""


def test_kernels_run_where_no_cache_can_be_written(tmp_path, monkeypatch, caplog):
    """A file stands where each folder would be made, which stops the superuser too."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "installed.py").write_text(KERNEL)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    monkeypatch.setattr(jit._COMPILING_UNCACHED, "said", False)
    spec = importlib.util.spec_from_file_location("installed", tmp_path / "installed.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    module.double(x := np.arange(3.0))
    assert x.tolist() == [0, 2, 4]
    assert "NUMBA_CACHE_DIR" in caplog.text
    assert "later runs reuse" not in caplog.text


@pytest.mark.parametrize(("quota", "chosen", "expected"), [("200000", "", 2), ("max", "", 64), ("200000", "5", 5)])
def test_the_thread_count_follows_the_cpu_quota_unless_it_is_chosen(monkeypatch, quota, chosen, expected):
    limit, real_open, real_exists = "/sys/fs/cgroup/cpu.max", open, os.path.exists

    def open_in_container(path, *arguments, **options):
        return io.StringIO(f"{quota} 100000\n") if path == limit else real_open(path, *arguments, **options)

    monkeypatch.setenv("NUMBA_NUM_THREADS", chosen)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)), raising=False)
    monkeypatch.setattr(os.path, "exists", lambda path: path == limit or real_exists(path))
    monkeypatch.setattr("builtins.open", open_in_container)
    assert runpy.run_path(pool.__file__)["_cores"] == expected
