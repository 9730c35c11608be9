"""The processes of one job: this one alone, or all that `mpiexec` started."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from minilrp.engine.backend import Array, backend_of, choose_backend
from minilrp.errors import DeviceError, MinilrpError

Item = TypeVar("Item")
Result = TypeVar("Result")

# How MPICH and its relatives, Open MPI, and PMIx launchers tell a process that it is one of several.
_SIZE_VARIABLES = ("PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")


class Team:
    """A process on its own. Every method is collective: all ranks must call it."""

    rank, size = 0, 1

    @property
    def leads(self) -> bool:
        """One rank reports and saves."""
        return self.rank == 0

    def device(self, device: str) -> str:
        """Gives this rank its share of the machine, and returns the name of the back end."""
        return choose_backend(device).NAME

    def everyone(self, value: Any) -> list[Any]:
        """Each rank's value, in the order of the ranks."""
        return [value]

    def sum_arrays(self, arrays: list[Array]) -> None:
        """Sums each array over the ranks, in place."""

    def fail(self) -> None:
        """Ends the other ranks too, which would otherwise wait for ever."""

    def sum_numbers(self, *numbers: float) -> list[float]:
        return np.sum(self.everyone(numbers), 0).tolist()

    def map_in_order(
        self, function: Callable[[list[Item]], list[Result]], items: Iterable[Item], batch: int
    ) -> Iterator[Result]:
        """Shares out a stream that every rank can read, `batch` items a rank at a time, and keeps its order."""
        stream = iter(items)
        while chunk := list(islice(stream, batch * self.size)):
            mine = chunk[self.rank :: self.size]
            shares = self.everyone(function(mine) if mine else [])
            yield from (shares[n % self.size][n // self.size] for n in range(len(chunk)))


class _MPITeam(Team):
    def __init__(self, mpi: Any) -> None:
        self.mpi, self.world = mpi, mpi.COMM_WORLD
        self.rank, self.size = self.world.rank, self.world.size
        self.machine = self.world.Split_type(mpi.COMM_TYPE_SHARED)
        self._sum_on_gpus: Callable[[list[Array]], None] | None = None
        # A launcher may have bound each rank to cores of its own; only those with the same cores divide them.
        cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
        cpu = choose_backend("cpu")
        cpu.set_threads(cpu.threads() // self.machine.allgather(cores).count(cores))
        report = sys.excepthook

        def report_and_fail(*error: Any) -> None:
            report(*error)
            self.fail()

        sys.excepthook = report_and_fail

    def device(self, device: str) -> str:
        name = super().device(device)
        if len(set(self.everyone(name))) > 1:
            raise DeviceError("some ranks have a GPU and some have none; choose --device cpu or other machines")
        if name == "cuda" and self._sum_on_gpus is None:
            from minilrp.kernels.cuda import collectives

            collectives.select_device(self.machine.rank)
            self._sum_on_gpus = collectives.summer(self.rank, self.size, self.world.bcast)
        return name

    def everyone(self, value: Any) -> list[Any]:
        return self.world.allgather(value)

    def sum_arrays(self, arrays: list[Array]) -> None:
        if self._sum_on_gpus is not None and backend_of(arrays[0]).NAME == "cuda":
            self._sum_on_gpus(arrays)
        else:
            for array in arrays:
                self.world.Allreduce(self.mpi.IN_PLACE, array)

    def fail(self) -> None:
        sys.stderr.flush()
        self.world.Abort(1)


@functools.cache
def join() -> Team:
    size = max(int(os.environ.get(name, 1)) for name in _SIZE_VARIABLES)
    if size == 1 and "PMIX_RANK" not in os.environ:
        return Team()
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise MinilrpError(
            "started under mpiexec, but mpi4py cannot be loaded, so each process would repeat the whole job; "
            'run pip install ".[mpi]" in the checkout'
        ) from error
    if MPI.COMM_WORLD.size < size:
        raise MinilrpError("this mpiexec does not belong to the MPI library that mpi4py uses; start with that one's")
    return _MPITeam(MPI) if MPI.COMM_WORLD.size > 1 else Team()
