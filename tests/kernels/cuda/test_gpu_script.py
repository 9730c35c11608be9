"""benchmarks/gpu.sh, with a stand-in for Python that only records how it was called."""

import os
import subprocess
import sys

import pytest
from running import ROOT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the script needs GNU's tools")


def run_script(folder, *parts, then="true"):
    python = folder / "python"
    python.write_text(f'#!/bin/sh\necho "$*"\n{then}\n')
    python.chmod(0o755)
    environment = os.environ | {"PYTHON": str(python), "LIMIT": "2"}
    done = subprocess.run([ROOT / "benchmarks/gpu.sh", folder, *parts], env=environment, capture_output=True, text=True)
    return done.returncode, [line.split(",")[0] for line in done.stdout.splitlines()]


def test_the_main_table_comes_first_and_a_part_that_runs_out_of_time_stops_no_other(tmp_path):
    code, stages = run_script(tmp_path, then='case "$*" in *"--tables main"*) exec sleep 30;; esac')
    assert (code, stages[:2], stages[-1]) == (1, ["device: passed", "main: FAILED (out of time"], "kernels: passed")
    assert sorted(stages[2:-1]) == ["end-to-end: passed", "numerical: passed", "parity: passed"]
    assert (tmp_path / "main.log").read_text() == f"-m benchmarks --device cuda --tables main --out {tmp_path}/main\n"


def test_parts_can_be_chosen(tmp_path):
    assert run_script(tmp_path, "kernels") == (0, ["device: passed", "kernels: passed"])
    assert run_script(tmp_path, "mian") == (2, [])
