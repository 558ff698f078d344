"""Grids, and arrays on the device."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._arrays import Reals, check_out, read_into, reals
from ._devices import DEVICE_OPTIONS, DeviceOptions, gpus_for, precision_for, tuner_for
from ._errors import InputError
from ._options import check_keys, counts

if TYPE_CHECKING:
    from typing_extensions import Unpack


class GridOptions(DeviceOptions, total=False):
    """What a grid is made from, besides its shape."""

    spacing: ArrayLike | None
    dx: ArrayLike | None
    dy: ArrayLike | None
    dz: ArrayLike | None
    subdomains: str | Sequence[int] | None


GEOMETRY = ("spacing", "dx", "dy", "dz")
GRID_OPTIONS = (*GEOMETRY, "subdomains", *DEVICE_OPTIONS)


def axis_name(axis: object) -> str:
    """Refuses a number, which could count from either end."""
    if not isinstance(axis, str):
        raise InputError(f"the axis is {axis!r}; expected 'x', 'y' or 'z', with x last in a shape")
    return axis.strip().lower()


class Grid:
    """A box of cells, and the devices that hold its fields.

    Args:
        shape: (nx,), (ny, nx) or (nz, ny, nx).
        spacing: The cells' width: one number, or one for each axis, x first. The default is 1.
        dx, dy, dz: The same along one axis: one number, or one for each cell.
        precision: "double", "emulated" or "single".
        subdomains: Their number along each axis, x first. By default they are chosen.
        adapter: One of `adapters()` or its index, part of a name, "all", or a list of these.
        tune, choices, balance, threads: As on the command line.
    """

    def __init__(self, shape: int | Sequence[int], **options: Unpack[GridOptions]) -> None:
        check_keys(options, GRID_OPTIONS)
        given: dict[str, object] = dict(options)
        self._tuner = tuner_for(options)
        self._native = _native.Grid(
            gpus_for(options),
            counts("shape", shape) or [],
            {name: reals(name, given[name]) for name in GEOMETRY if given.get(name) is not None},
            precision_for(options),
            counts("subdomains", options.get("subdomains")),
        )
        # The grid that this one was derived from, and how.
        self._origin: tuple[Grid, str] | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of its fields."""
        return tuple(self._native.shape())

    @property
    def dtype(self) -> np.dtype[np.floating[Any]]:
        """float32 in single precision, and otherwise float64."""
        return np.dtype(np.float32 if self._native.is_single() else np.float64)

    def field(self, values: Values = 0.0) -> Field:
        """A new array on the device, from one number or one for each cell."""
        return Field(self, values)

    def centres(self, axis: str) -> NDArray[np.float64]:
        """The coordinates of the cells' centres along "x", "y" or "z", from the first face."""
        return np.array(self._native.centres(axis_name(axis)))

    def faces(self, axis: str) -> Grid:
        """The grid of the faces across `axis`. It has one more entry along that axis."""
        return self._derived(self._native.faces(axis_name(axis)), axis_name(axis))

    def surface(self) -> Grid:
        """The grid without its slowest axis, with one entry for each column along that."""
        return self._derived(self._native.surface(), "surface")

    def _derived(self, native: _native.Grid, how: str) -> Grid:
        grid = copy.copy(self)
        grid._native, grid._origin = native, (self, how)
        return grid

    def _owns(self, field: Field) -> bool:
        return self._is(field.grid)

    def _is(self, other: Grid) -> bool:
        if self._origin and other._origin:
            return self._origin[1] == other._origin[1] and self._origin[0]._is(other._origin[0])
        return self._native is other._native

    def _field_of(self, name: str, values: Values) -> Field:
        """`values` itself, if it is a field of this grid."""
        if isinstance(values, Field) and self._owns(values):
            return values
        field = Field(self)
        field._write(name, values)
        return field

    def __repr__(self) -> str:
        return f"<halocline.Grid of shape {self.shape}, {self.dtype}>"


class Field:
    """An array on the device, with one value for each cell of a `Grid`.

    `numpy.asarray(field)` downloads it. While one thread writes a field, no other may use it.
    """

    def __init__(self, grid: Grid, values: Values = 0.0) -> None:
        self._grid = grid
        self._native = grid._native.zeros()
        if not (isinstance(values, float) and values == 0.0):
            self.write(values)

    @property
    def grid(self) -> Grid:
        """The grid that it lies on."""
        return self._grid

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of its grid."""
        return self._grid.shape

    @property
    def dtype(self) -> np.dtype[np.floating[Any]]:
        """The number type of its grid."""
        return self._grid.dtype

    def write(self, values: Values) -> None:
        """Replaces the values by one number, an array of its shape, or another field's."""
        self._write("values", values)

    def _write(self, name: str, values: Values) -> None:
        source = values if isinstance(values, Field) else reals(name, values)
        if source.shape != self.shape and (isinstance(source, Field) or source.size != 1):
            raise InputError(
                f"`{name}` has shape {source.shape}; expected one number, or {self.shape}"
            )
        try:
            if isinstance(source, Field):
                if source is not self:
                    self._native.copy_from(source._native)
            elif source.shape == self.shape:
                self._native.write(source)
            else:
                self._native.fill(source.item())
        except InputError as error:
            raise InputError(f"`{name}`: {error}") from None

    def read(self, out: Reals | None = None) -> Reals:
        """Downloads the values into a new array or, which is faster, into `out`."""
        out = np.empty(self.shape, self.dtype) if out is None else out
        check_out(out, self.shape)
        read_into(out, self._native.read)
        return out

    def integral(self) -> float:
        """The sum of the values times the cells' volumes, formed on the device."""
        return self._native.integral()

    def extrema(self) -> tuple[float, float]:
        """The least and the greatest value, found on the device. NaN if any is not finite."""
        return self._native.extrema()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise InputError("a Field is on the device, so numpy cannot have it without a copy")
        return np.asarray(self.read(), dtype)

    def __reduce__(self) -> NoReturn:
        # `copy.copy` would otherwise give a second name for the same values.
        raise TypeError("a Field cannot be pickled or copied so; use `read` or `grid.field(field)`")

    def __repr__(self) -> str:
        return f"<halocline.Field of shape {self.shape}, {self.dtype}>"


Values: TypeAlias = ArrayLike | Field
