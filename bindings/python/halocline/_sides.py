"""The conditions on a problem's sides."""

import dataclasses
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Reals, reals
from ._errors import InputError


@dataclasses.dataclass(frozen=True, eq=False)
class Dirichlet:
    """u on the side's faces: one number, or an array in the grid's shape without that axis."""

    value: ArrayLike = 0.0


@dataclasses.dataclass(frozen=True, eq=False)
class Neumann:
    """k·∂u/∂n along the outward normal, which flows in: one number, or one for each face."""

    flux: ArrayLike = 0.0


@dataclasses.dataclass(frozen=True, eq=False)
class Robin:
    """A convective side: k·∂u/∂n = transfer·(ambient − u). Each is a number or an array."""

    transfer: ArrayLike
    ambient: ArrayLike


@dataclasses.dataclass(frozen=True)
class Periodic:
    """The axis wraps round. Both its ends must be periodic."""


Condition: TypeAlias = str | Dirichlet | Neumann | Robin | Periodic
Boundary: TypeAlias = Condition | Mapping[str, Condition]

_KINDS = {Dirichlet: "dirichlet", Neumann: "neumann", Robin: "robin", Periodic: "periodic"}


def side_rules(
    boundary: Boundary | None, shape: tuple[int, ...]
) -> list[tuple[int, int, str, list[Reals]]]:
    """Each side's axis and end, its KIND, and the arrays that take the place of KIND's numbers."""
    if boundary is None:
        return []
    named = boundary if isinstance(boundary, Mapping) else {"all": boundary}
    return [
        (axis, end, *_kind_and_arrays(side, condition, shape, len(shape) - 1 - axis))
        for side, condition in named.items()
        for axis, end in _native.sides_named(str(side), len(shape))
    ]


def _kind_and_arrays(
    side: str, condition: Condition, shape: tuple[int, ...], across: int
) -> tuple[str, list[Reals]]:
    if isinstance(condition, str):
        return condition, []
    if type(condition) not in _KINDS:
        raise InputError(
            f"the side `{side}` is {condition!r}; expected text such as 'dirichlet:1', "
            "or Dirichlet, Neumann, Robin or Periodic"
        )
    names = [field.name for field in dataclasses.fields(condition)]
    arrays = [reals(f"{name} on {side}", getattr(condition, name)) for name in names]
    kind = _KINDS[type(condition)]
    if all(array.size == 1 for array in arrays):
        return ":".join([kind, *(repr(array.item()) for array in arrays)]), []
    spread = [_spread(side, array, shape, across) for array in arrays]
    return ":".join([kind, *("0" for _ in arrays)]), spread


def _spread(side: str, array: Reals, shape: tuple[int, ...], across: int) -> Reals:
    """A value for each face. The array may keep the axis across the side, with length 1."""
    faces = shape[:across] + shape[across + 1 :]
    keeps_axis = array.ndim == len(shape) and array.shape[across] == 1
    values = array.squeeze(across) if keeps_axis else array
    # numpy would align too few axes with the last ones, which need not be what was meant.
    if values.size == 1 or values.ndim == len(faces):
        if all(given in (1, wanted) for given, wanted in zip(values.shape, faces, strict=False)):
            spread = values.reshape(()) if values.size == 1 else values
            return np.ascontiguousarray(np.broadcast_to(spread, faces))
    raise InputError(f"an array on `{side}` has shape {array.shape}; expected {faces}")
