"""The conditions on a problem's sides."""

import dataclasses
from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Reals, reals
from ._errors import InputError


class Condition:
    """What `Dirichlet`, `Neumann`, `Robin` and `Periodic` derive from."""


@dataclasses.dataclass(frozen=True, eq=False)
class Dirichlet(Condition):
    """u on the side's faces: one number, or an array in the grid's shape without that axis."""

    value: ArrayLike = 0.0


@dataclasses.dataclass(frozen=True, eq=False)
class Neumann(Condition):
    """k·∂u/∂n along the outward normal, which flows in: one number, or one for each face."""

    flux: ArrayLike = 0.0


@dataclasses.dataclass(frozen=True, eq=False)
class Robin(Condition):
    """A convective side: k·∂u/∂n = transfer·(ambient − u). Each is a number or an array."""

    transfer: ArrayLike
    ambient: ArrayLike


@dataclasses.dataclass(frozen=True)
class Periodic(Condition):
    """The axis wraps round. Both its ends must be periodic."""


Boundary: TypeAlias = str | Condition | Mapping[str, str | Condition]


def _named(boundary: Boundary) -> list[tuple[str, str | Condition]]:
    named = boundary if isinstance(boundary, Mapping) else {"all": boundary}
    return [(str(side), condition) for side, condition in named.items()]


def side_rules(
    boundary: Boundary | None, shape: tuple[int, ...]
) -> list[tuple[int, int, str, list[Reals]]]:
    """Each side's axis and end, its KIND, and the arrays that take the place of KIND's numbers."""
    rules = []
    for side, condition in [] if boundary is None else _named(boundary):
        kind, arrays = _kind_and_arrays(side, condition)
        for axis, end in _native.sides_named(side, len(shape)):
            spread = [_spread(side, array, shape, len(shape) - 1 - axis) for array in arrays]
            rules.append((axis, end, kind, spread))
    return rules


def ghost_rules(boundary: Boundary) -> list[tuple[str, str]]:
    """Pairs of SIDE and KIND, for a kernel or a stencil."""
    rules = [(side, *_kind_and_arrays(side, condition)) for side, condition in _named(boundary)]
    for side in (side for side, _, arrays in rules if arrays):
        raise InputError(f"a kernel or a stencil takes one finite number on `{side}`")
    return [(side, kind) for side, kind, _ in rules]


def _kind_and_arrays(side: str, condition: str | Condition) -> tuple[str, list[Reals]]:
    """KIND has the numbers, if they are plain ones."""
    if isinstance(condition, str):
        return condition, []
    kinds = (it for it in (Dirichlet, Neumann, Robin, Periodic) if isinstance(condition, it))
    if (kind := next(kinds, None)) is None:
        raise InputError(
            f"the side `{side}` is {condition!r}; expected text such as 'dirichlet:1', "
            "or Dirichlet, Neumann, Robin or Periodic"
        )
    names = [field.name for field in dataclasses.fields(kind)]
    arrays = [reals(f"{name} on {side}", getattr(condition, name)) for name in names]
    if all(array.size == 1 and np.isfinite(array).all() for array in arrays):
        return ":".join([kind.__name__, *(repr(array.item()) for array in arrays)]), []
    return ":".join([kind.__name__, *("0" for _ in arrays)]), arrays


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
