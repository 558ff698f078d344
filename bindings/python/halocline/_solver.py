"""The general problem: one solve of it, and a solver that is kept."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Reals, check_out, first_not_finite, is_single, plain, reals
from ._devices import Turns
from ._errors import InputError, SolveError
from ._grid import GEOMETRY, GRID_OPTIONS, Field, Grid, GridOptions, Values
from ._options import check_keys, count
from ._result import Result
from ._sides import Boundary, side_rules

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Coefficients(TypedDict, total=False):
    """The keys of a problem's file that make its operator, and its sides."""

    k: Values | None
    kx: Values | None
    ky: Values | None
    kz: Values | None
    face_kx: Values | None
    face_ky: Values | None
    face_kz: Values | None
    shift: Values | None
    held: Values | None
    held_value: Values | None
    vx: Values | None
    vy: Values | None
    vz: Values | None
    boundary: Boundary | None


class SolverOptions(Coefficients, GridOptions, total=False):
    """All that a solver is made from."""

    solver: str
    cycle: str
    advection: str
    imbalance: str


class StopOptions(TypedDict, total=False):
    """When a solve ends."""

    tolerance: float | None
    max_error: float | None
    max_iterations: int | None


class SolveOptions(SolverOptions, StopOptions, total=False):
    """Both of those."""


_COEFFICIENTS = tuple(Coefficients.__annotations__)
_STOPS = tuple(StopOptions.__annotations__)
_METHODS = {"solver": "auto", "cycle": "auto", "advection": "exponential", "imbalance": "refuse"}
_SOLVER_OPTIONS = (*_COEFFICIENTS, *GRID_OPTIONS, *_METHODS)


def _arrays(given: Mapping[str, object], names: Sequence[str]) -> dict[str, Reals | Field]:
    present = ((name, given.get(name)) for name in names if name != "boundary")
    return {
        name: values if isinstance(values, Field) else reals(name, values)
        for name, values in present
        if values is not None
    }


def _natives(arrays: Mapping[str, Reals | Field]) -> dict[str, Reals | _native.Field]:
    return {name: it._native if isinstance(it, Field) else it for name, it in arrays.items()}


def _grid_for(
    grid: Grid | int | Sequence[int] | None,
    arrays: Mapping[str, Reals | Field],
    options: Mapping[str, Any],
) -> Grid:
    """The grid that is given, or that of a field, or else a new one."""
    for name, field in arrays.items():
        if grid is None and isinstance(field, Field):
            origin = field.grid._origin
            is_on_faces = name.startswith(("v", "face_"))
            grid = origin[0] if origin and is_on_faces else field.grid
    own = {name: options[name] for name in GRID_OPTIONS if options.get(name) is not None}
    if isinstance(grid, Grid):
        for name in own:
            raise InputError(
                f"`{name}` belongs to the Grid, which is there already; set it on that"
            )
        return grid
    if grid is None:
        grid = _native.implied_shape(_natives({**arrays, **_arrays(own, GEOMETRY)}))
    return Grid(grid, **own)


class Solver:
    """A problem that stays on the device, to be solved for one right-hand side after another.

    It takes the arguments of `solve`, but for `rhs`, `guess`, `out` and the tolerances, which
    belong to each solve. It copies the arrays. Threads take turns at it.

    Args:
        grid: A `Grid`, or a shape. By default it is that of a `Field` among the arrays, or else
            has their shape.
    """

    def __init__(
        self, grid: Grid | int | Sequence[int] | None = None, **options: Unpack[SolverOptions]
    ) -> None:
        check_keys(options, _SOLVER_OPTIONS)
        arrays = _arrays(options, _COEFFICIENTS)
        self._build(_grid_for(grid, arrays, options), arrays, options)

    def _build(
        self,
        grid: Grid,
        arrays: Mapping[str, Reals | Field],
        options: Mapping[str, Any],
        *,
        solves_once: bool = False,
        has_f32_rhs: bool = False,
    ) -> None:
        if "held_value" in arrays and "held" not in arrays:
            warnings.warn("`held_value` is ignored without `held`, its cells' mask", stacklevel=3)
        methods = {name: str(options.get(name) or default) for name, default in _METHODS.items()}
        self._grid, self._turns = grid, Turns()
        self._native = _native.Solver(
            grid._native,
            grid._tuner,
            _natives(arrays),
            side_rules(options.get("boundary"), grid.shape),
            {**methods, "solves_once": solves_once, "has_f32_rhs": has_f32_rhs},
        )

    @property
    def grid(self) -> Grid:
        """Its fields are solved for where they lie."""
        return self._grid

    def update(self, **coefficients: Unpack[Coefficients]) -> None:
        """Replaces these coefficients and sides, and keeps the others. A failure changes nothing.

        That is far cheaper than a new solver. `held=False` frees all cells.
        """
        check_keys(coefficients, _COEFFICIENTS)
        arrays = _natives(_arrays(coefficients, _COEFFICIENTS))
        sides = side_rules(coefficients.get("boundary"), self._grid.shape)
        with self._turns.take():
            self._native.update(arrays, sides)

    @overload
    def solve(
        self,
        rhs: Values | None = ...,
        *,
        guess: Values | None = ...,
        out: Field,
        **stop: Unpack[StopOptions],
    ) -> Result[Field]: ...

    @overload
    def solve(
        self,
        rhs: Values | None = ...,
        *,
        guess: Values | None = ...,
        out: Reals | None = ...,
        **stop: Unpack[StopOptions],
    ) -> Result[Reals]: ...

    def solve(
        self,
        rhs: Values | None = None,
        *,
        guess: Values | None = None,
        out: Reals | Field | None = None,
        **stop: Unpack[StopOptions],
    ) -> Result[Any]:
        """Solves for `rhs`, with the arguments and the errors of `halocline.solve`.

        `guess=u, out=u` starts from the last answer. With fields, no array leaves the device. A
        failure leaves what it reached in a field, and an array as it was.
        """
        check_keys(stop, _STOPS)
        grid, most = self._grid, stop.get("max_iterations")
        limit = None if most is None else count("max_iterations", most)
        if isinstance(out, Field) and out.shape != grid.shape:
            raise InputError(f"`out` has shape {out.shape}; expected {grid.shape}")
        if out is not None and not isinstance(out, Field):
            check_out(out, grid.shape)
        rule = _native.Stop(stop.get("tolerance"), stop.get("max_error"), limit)

        load = grid.field() if rhs is None else grid._field_of("rhs", rhs)
        if isinstance(out, Field) and grid._owns(out):
            load, solution = grid.field(load) if load is out else load, out
            solution._write("guess", 0.0 if guess is None else guess)
        else:
            solution = grid.field()
            if guess is not None:
                solution._write("guess", guess)
        try:
            with self._turns.take():
                report = self._native.solve(load._native, solution._native, rule)
        except SolveError as error:
            if error.report and math.isnan(error.report.residual):
                _blame_input({"rhs": rhs, "guess": None if guess is solution else guess})
            raise
        if isinstance(out, Field):
            out.write(solution)
        u: Any = out if isinstance(out, Field) else solution.read(out)
        return Result(u=u, _solution=solution, **report)

    def as_preconditioner(self, tolerance: float = 1e-8) -> Preconditioner:
        """The inverse of the matrix as it is now, for `M=` of scipy's iterative solvers.

        Each product is a solve to `tolerance`. A loose one makes it less linear than CG needs.
        """
        with self._turns.take():
            return Preconditioner(self, tolerance)


def _blame_input(arrays: Mapping[str, Values | None]) -> None:
    """Scanning the input would slow every solve, so it is left to those that have met a NaN."""
    for name, values in arrays.items():
        if values is not None and (fault := first_not_finite(name, plain(name, values))):
            raise InputError(f"{fault}; it must be finite") from None


class Preconditioner:
    """What `Solver.as_preconditioner` gives: a linear operator on flattened arrays, for scipy.

    The values on the sides play no part. In held cells it is the identity. A cell that
    nothing flows to needs a residual of 0, as its row of the matrix is empty.

    Attributes:
        shape: (cells, cells).
        dtype: float64.
    """

    def __init__(self, solver: Solver, tolerance: float) -> None:
        self._grid, self._turns, self._tolerance = solver.grid, Turns(), tolerance
        self._native = solver._native.homogeneous()
        mask = self._grid.field()
        self._native.copy_held(mask._native)
        self._held = np.flatnonzero(mask.read())
        self.shape = (math.prod(self._grid.shape),) * 2
        self.dtype = np.dtype(np.float64)

    def matvec(self, residual: ArrayLike) -> Reals:
        """The correction for `residual`, in the same shape."""
        given = reals("residual", residual)
        if given.size != self.shape[0]:
            raise InputError(f"`residual` has {given.size} entries; expected {self.shape[0]}")
        load, solution = self._grid.field(given.reshape(self._grid.shape)), self._grid.field()
        with self._turns.take():
            self._native.precondition(load._native, solution._native, self._tolerance)
        correction = solution.read(np.empty(self._grid.shape)).ravel()
        correction[self._held] = given.ravel()[self._held]
        return correction.reshape(given.shape)


@overload
def solve(
    rhs: Values | None = ...,
    *,
    guess: Values | None = ...,
    out: Field,
    grid: Grid | int | Sequence[int] | None = ...,
    **options: Unpack[SolveOptions],
) -> Result[Field]: ...


@overload
def solve(
    rhs: Values | None = ...,
    *,
    guess: Values | None = ...,
    out: Reals | None = ...,
    grid: Grid | int | Sequence[int] | None = ...,
    **options: Unpack[SolveOptions],
) -> Result[Reals]: ...


def solve(
    rhs: Values | None = None,
    *,
    guess: Values | None = None,
    out: Reals | Field | None = None,
    grid: Grid | int | Sequence[int] | None = None,
    **options: Unpack[SolveOptions],
) -> Result[Any]:
    """Solves s·u + ∇·(v·u − k∇u) = f on cell centres, by finite volumes.

    Each array is one number or has the cells' shape: (nx,), (ny, nx) or (nz, ny, nx). An array of
    faces has one more along its own axis.

    Args:
        rhs: f. The default is 0.
        k: The conductivity. The default is 1, and 0 makes a wall.
        kx, ky, kz: k along one axis, in its place.
        face_kx, face_ky, face_kz: The same on the faces across that axis.
        shift: s, such as 1/Δt. The default is 0.
        held, held_value: A mask of cells, and the values that those keep.
        vx, vy, vz: The velocity on the faces across that axis.
        boundary: A dict from SIDE to KIND, or one KIND for all sides, which are insulated by
            default. SIDE is "x-low", "x-high", "x" and so on, or "all", and a later one overrides.
            KIND is "neumann[:G]", "dirichlet[:V]", "robin:TRANSFER:AMBIENT" or "periodic".
            `Neumann`, `Dirichlet` and `Robin` also take arrays.
        guess: The first guess. The default is 0.
        out: An array or a `Field` to put the answer in.
        grid: A `Grid`, or a shape where no array has it.
        tolerance: The residual at which to stop, over the right-hand side. The default is 1e-10.
        max_error: In its place, the most that u may be wrong, over its largest value.
        max_iterations: The iterations after which it fails.
        solver: "auto", "multigrid", "bicgstab", "cg", "chebyshev", "ppcg" or "jacobi".
        cycle: Multigrid's: "auto", "geometric" or "algebraic".
        advection: "exponential" or "upwind".
        imbalance: "refuse" or "drop" the mean of an f that must sum to zero and does not.
        spacing, dx, dy, dz, precision, subdomains, adapter and so on: As for `Grid`.

    Raises:
        InputError: It names the argument, and the cell.
        SolveError: It did not converge. The error has the `report`.
        DeviceError: There is no adapter, or it failed.
    """
    check_keys(options, (*_SOLVER_OPTIONS, *_STOPS))
    given: dict[str, Any] = {**options, "rhs": rhs, "guess": guess}
    if rhs is not None and not isinstance(rhs, Field):
        given["rhs"] = plain("rhs", rhs)
    has_f32_rhs = rhs is not None and is_single(given["rhs"].dtype)
    arrays = _arrays(given, ("rhs", *_COEFFICIENTS, "guess"))
    chosen = _grid_for(grid, arrays, options)
    load, start = arrays.pop("rhs", None), arrays.pop("guess", None)
    solver = Solver.__new__(Solver)
    solver._build(chosen, arrays, options, solves_once=True, has_f32_rhs=has_f32_rhs)
    stop: Any = {name: given[name] for name in _STOPS if name in given}
    return solver.solve(load, guess=start, out=out, **stop)
