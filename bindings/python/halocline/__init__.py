"""Implicit solvers for structured grids, on any GPU.

`solve` takes s·u + ∇·(v·u − k∇u) = f as numpy arrays. `Solver` keeps a problem on the device for a
time loop, and `Kernel` and `Stencil` run WGSL of your own on the same `Field`s.

Shapes are numpy's, with x last: (nx,), (ny, nx) or (nz, ny, nx). Options that have a number for
each axis, such as `spacing`, have x first.
"""

from . import _native, mpas
from ._decks import DeckResult, run_deck
from ._devices import Adapter, adapters, release_cache
from ._errors import DeviceError, Error, InputError, Report, SolveError
from ._grid import Field, Grid
from ._kernels import Kernel, Stencil
from ._preconditioner import Preconditioner
from ._result import Result
from ._sides import Boundary, Condition, Dirichlet, Neumann, Periodic, Robin
from ._solver import Solver, solve
from ._tridiagonal import solve_tridiagonal

__version__: str = _native.VERSION

__all__ = [
    "Adapter",
    "Boundary",
    "Condition",
    "DeckResult",
    "DeviceError",
    "Dirichlet",
    "Error",
    "Field",
    "Grid",
    "InputError",
    "Kernel",
    "Neumann",
    "Periodic",
    "Preconditioner",
    "Report",
    "Result",
    "Robin",
    "SolveError",
    "Solver",
    "Stencil",
    "adapters",
    "mpas",
    "release_cache",
    "run_deck",
    "solve",
    "solve_tridiagonal",
]
