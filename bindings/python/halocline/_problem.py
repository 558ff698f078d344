"""The arguments that describe the general problem, and the grid that they imply."""

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from . import _native
from ._arrays import Reals, reals
from ._errors import InputError
from ._grid import GEOMETRY, GRID_OPTIONS, Field, Grid, GridOptions, Values
from ._sides import Boundary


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
    max_iterations: float | None


class SolveOptions(SolverOptions, StopOptions, total=False):
    """All the options of `solve`."""


COEFFICIENTS = tuple(Coefficients.__annotations__)
STOPS = tuple(StopOptions.__annotations__)
METHODS = {"solver": "auto", "cycle": "auto", "advection": "exponential", "imbalance": "refuse"}
SOLVER_OPTIONS = (*COEFFICIENTS, *GRID_OPTIONS, *METHODS)


def arrays_in(given: Mapping[str, object], names: Sequence[str]) -> dict[str, Reals | Field]:
    """The arrays among `names` that are given."""
    present = ((name, given.get(name)) for name in names if name != "boundary")
    return {
        name: values if isinstance(values, Field) else reals(name, values)
        for name, values in present
        if values is not None
    }


def natives(arrays: Mapping[str, Reals | Field]) -> dict[str, Reals | _native.Field]:
    """The arrays as the native part takes them."""
    return {name: it._native if isinstance(it, Field) else it for name, it in arrays.items()}


def _faces_across(name: str) -> str | None:
    return name[-1] if name.startswith(("v", "face_")) else None


def grid_for(
    grid: Grid | int | Sequence[int] | None,
    arrays: Mapping[str, Reals | Field],
    options: Mapping[str, Any],
) -> Grid:
    """The grid that is given, or that of a field, or else a new one."""
    for name, field in {**arrays, "out": options.get("out")}.items():
        if grid is None and isinstance(field, Field):
            origin = field.grid._origin
            grid = origin[0] if origin and _faces_across(name) else field.grid
    own = {name: options[name] for name in GRID_OPTIONS if options.get(name) is not None}
    if isinstance(grid, Grid):
        for name in own:
            raise InputError(
                f"`{name}` belongs to the Grid, which is there already; set it on that"
            )
        return grid
    if grid is None:
        shaped = {name: array for name, array in arrays.items() if array.shape}
        grid = _native.implied_shape(natives({**shaped, **arrays_in(own, GEOMETRY)}))
    return Grid(grid, **own)


class Geometry:
    """Refuses arrays that have the grid's shape, but say that their cells lie otherwise."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        # xarray's names of the axes, in the order in which they were first seen.
        self._orders: dict[frozenset[object], tuple[object, ...]] = {}

    def check(self, given: Mapping[str, object]) -> None:
        """`given` has the arguments as the caller passed them."""
        for name, values in given.items():
            dims = tuple(getattr(values, "dims", ()))
            if (order := self._orders.setdefault(frozenset(dims), dims)) != dims:
                raise InputError(f"`{name}` has the dimensions {dims}, and another array {order}")
            if isinstance(values, Field) and not self._grid._owns(values):
                axis = _faces_across(name)
                grid = self._grid.faces(axis) if axis else self._grid
                if values.shape == grid.shape and not grid._native.has_cells_of(
                    values.grid._native
                ):
                    raise InputError(
                        f"`{name}` lies on a grid of another spacing; if that is meant, copy it "
                        "with `grid.field`"
                    )
