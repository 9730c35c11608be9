"""The emulated machine: what tests may set, and what they may count."""

from dataclasses import dataclass, field
from pathlib import Path

from cupy.cuda.memory import OutOfMemoryError


@dataclass
class Machine:
    devices: int | None = 1  # None: there is no driver
    generation: int = 9
    largest_allocation: float = float("inf")
    fault: Exception | None = None  # what a launch meets: a busy card, or missing headers
    cache: Path | None = None  # where compiled kernels are kept
    backwards: bool = False  # whether the last block, warp and lane run first
    edit: tuple[str, str, str] | None = None  # in this kernel's source, this text becomes that

    launches: int = 0  # kernels, CuPy's own operations, copies and cuBLAS calls
    synchronisations: int = 0
    kernels: set[str] = field(default_factory=set)
    device: int = 0

    def reset(self):
        self.__init__()

    def allocator(self, size):
        if size > self.largest_allocation:
            raise OutOfMemoryError(size, 0)


machine = Machine()
