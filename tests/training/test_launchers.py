"""What a process concludes from the variables that a launcher gives it."""

import sys
from types import SimpleNamespace

import pytest

from minilrp.cli.main import main
from minilrp.training.team import join

UNJOINED_MPI = SimpleNamespace(MPI=SimpleNamespace(COMM_WORLD=SimpleNamespace(size=1)))


@pytest.fixture(params=[None, UNJOINED_MPI], ids=["without mpi4py", "with mpi4py"])
def train_under(request, tmp_path, monkeypatch, console):
    def train_under(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        return main(["train", "--steps", "0", "--device", "cpu", "--out", str(tmp_path / "model.h5")])

    monkeypatch.setitem(sys.modules, "mpi4py", request.param)
    monkeypatch.setattr("minilrp.training.data._GENERATED", 20)
    join.cache_clear()
    yield train_under
    join.cache_clear()


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_NTASKS": 4, "SLURM_PROCID": 0},
        {"SLURM_NTASKS": 1, "SLURM_STEP_NUM_TASKS": 1, "PMIX_RANK": 0},
        {"PMIX_RANK": 0},
        {"SLURM_STEP_NUM_TASKS": 2, "PMI_SIZE": 1},
    ],
    ids=["sbatch", "srun -n 1", "pmix", "mpiexec -n 1 on two nodes"],
)
def test_a_lone_process_runs(train_under, tmp_path, variables):
    assert train_under(variables) == 0
    assert (tmp_path / "model.h5").exists()


@pytest.mark.parametrize("rank", [0, 2])
def test_a_task_that_is_said_to_be_alone_does_not_start_mpi(train_under, monkeypatch, rank):
    class Aborting:
        MPI = property(lambda self: pytest.fail("MPI was started"))

    monkeypatch.setitem(sys.modules, "mpi4py", Aborting())
    assert train_under({"SLURM_STEP_NUM_TASKS": 1, "PMIX_RANK": rank}) == 0


@pytest.mark.parametrize("variables", [{"SLURM_STEP_NUM_TASKS": 4}, {"PMIX_RANK": 1}, {"PMI_SIZE": 2}], ids=str)
def test_processes_that_cannot_join_refuse_to_run_copies(train_under, tmp_path, capsys, variables):
    assert train_under(variables) == 1
    assert "each would repeat the whole job" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
