from dualsets._kernels.source import Source
from dualsets._solvers.dual.workers import Task
from dualsets._utils.types import Array

class Workspace:
    rounds: int
    lines: Array
    relative_gap: float
    def __init__(self, size: int, width: int, n_lines: int, max_focus: int) -> None: ...
    def take(self, source: Source, task: Task, first: int, stride: int) -> None: ...
    def advance(self) -> bool: ...
