"""The general problem: one solve of it, and a solver that is kept."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

from . import _native
from ._arrays import Reals, check_out, first_not_finite, is_single, plain
from ._devices import Turns
from ._errors import InputError, SolveError
from ._grid import Field, Grid, Values
from ._options import check_keys, count
from ._preconditioner import Preconditioner
from ._problem import (
    COEFFICIENTS,
    METHODS,
    SOLVER_OPTIONS,
    STOPS,
    Coefficients,
    Geometry,
    SolveOptions,
    SolverOptions,
    StopOptions,
    arrays_in,
    grid_for,
    natives,
)
from ._result import Result
from ._sides import side_rules

if TYPE_CHECKING:
    from typing_extensions import Unpack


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
        for name in {"rhs", "guess", "out", *STOPS}.intersection(options):
            raise InputError(f"`{name}` belongs to each solve; pass it to `Solver.solve`")
        check_keys(options, SOLVER_OPTIONS)
        arrays = arrays_in(options, COEFFICIENTS)
        self._build(grid_for(grid, arrays, options), arrays, options, solves_once=False)

    def _build(
        self,
        grid: Grid,
        arrays: Mapping[str, Reals | Field],
        options: Mapping[str, Any],
        *,
        solves_once: bool,
    ) -> None:
        if "held_value" in arrays and "held" not in arrays:
            warnings.warn("`held_value` is ignored without `held`, its cells' mask", stacklevel=3)
        methods = {name: str(options.get(name) or default) for name, default in METHODS.items()}
        self._grid, self._geometry, self._turns = grid, Geometry(grid), Turns()
        self._geometry.check(options)
        self._native = _native.Solver(
            grid._native,
            grid._tuner,
            natives(arrays),
            side_rules(options.get("boundary"), grid.shape),
            {**methods, "solves_once": solves_once},
        )

    @property
    def grid(self) -> Grid:
        """The grid whose fields a solve takes without a transfer."""
        return self._grid

    def update(self, **coefficients: Unpack[Coefficients]) -> None:
        """Replaces these coefficients and sides, and keeps the others. A failure changes nothing.

        That is far cheaper than a new solver. None puts a key back to its default.
        """
        check_keys(coefficients, COEFFICIENTS)
        self._geometry.check(coefficients)
        arrays = natives(arrays_in(coefficients, COEFFICIENTS))
        reset = [name for name, values in coefficients.items() if values is None]
        boundary = "neumann" if "boundary" in reset else coefficients.get("boundary")
        with self._turns.take():
            self._native.update(arrays, side_rules(boundary, self._grid.shape), reset)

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
        failure leaves `out` as it was.
        """
        check_keys(stop, STOPS)
        self._geometry.check({"rhs": rhs, "guess": guess, "out": out})
        load = rhs if rhs is None or isinstance(rhs, Field) else plain("rhs", rhs)
        return self._solve(load, guess, out, stop, load is not None and is_single(load.dtype))

    def _solve(
        self,
        rhs: Reals | Field | None,
        guess: Values | None,
        out: Reals | Field | None,
        stop: Mapping[str, Any],
        has_f32_rhs: bool,
    ) -> Result[Any]:
        grid, most = self._grid, stop.get("max_iterations")
        limit = None if most is None else count("max_iterations", most)
        rule = _native.Stop(stop.get("tolerance"), stop.get("max_error"), limit)
        if isinstance(out, Field) and out.shape != grid.shape:
            raise InputError(f"`out` has shape {out.shape}; expected {grid.shape}")
        if out is not None and not isinstance(out, Field):
            check_out(out, grid.shape)

        # The result keeps this field, so it is never the caller's.
        load, solution = grid.field() if rhs is None else grid._field_of("rhs", rhs), grid.field()
        if guess is not None:
            solution._write("guess", guess)
        try:
            with self._turns.take():
                report = self._native.solve(load._native, solution._native, rule, has_f32_rhs)
        except SolveError as error:
            if error.report and math.isnan(error.report.residual):
                _blame_input({"rhs": rhs, "guess": guess})
            raise
        if isinstance(out, Field):
            out.write(solution)
        operator = report.pop("operator")
        result = Result(u=out if isinstance(out, Field) else solution.read(out), **report)
        result._keep(operator, solution)
        return result

    def as_preconditioner(self, tolerance: float = 1e-8) -> Preconditioner:
        """The inverse of the matrix as it is now, for `M=` of scipy's iterative solvers.

        Each product is a solve to `tolerance`. A loose one makes it less linear than CG needs.
        """
        with self._turns.take():
            return Preconditioner(self._grid, self._native.homogeneous(), tolerance)


def _blame_input(arrays: Mapping[str, Values | None]) -> None:
    """Scanning the input would slow every solve, so it is left to those that have met a NaN."""
    for name, values in arrays.items():
        if values is not None and (fault := first_not_finite(name, plain(name, values))):
            raise InputError(f"{fault}; it must be finite") from None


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
    check_keys(options, (*SOLVER_OPTIONS, *STOPS))
    given: dict[str, Any] = {**options, "rhs": rhs, "guess": guess, "out": out}
    load = rhs if rhs is None or isinstance(rhs, Field) else plain("rhs", rhs)
    arrays = arrays_in({**given, "rhs": load}, ("rhs", *COEFFICIENTS, "guess"))
    chosen = grid_for(grid, arrays, given)
    has_f32_rhs = load is not None and is_single(load.dtype)
    load, start = arrays.pop("rhs", None), arrays.pop("guess", None)
    solver = Solver.__new__(Solver)
    solver._build(chosen, arrays, given, solves_once=True)
    return solver._solve(load, start, out, options, has_f32_rhs)
