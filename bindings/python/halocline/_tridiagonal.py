"""Batches of tridiagonal systems."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from ._arrays import Reals, check_out, first_not_finite, is_single, plain, read_into, reals
from ._devices import DEVICE_OPTIONS, DeviceOptions, batch, precision_for
from ._errors import InputError, SolveError
from ._options import check_keys

if TYPE_CHECKING:
    from typing_extensions import Unpack


def solve_tridiagonal(
    lower: ArrayLike,
    diagonal: ArrayLike,
    upper: ArrayLike,
    rhs: ArrayLike,
    *,
    axis: int = -1,
    zero_mean: bool = False,
    out: Reals | None = None,
    **options: Unpack[DeviceOptions],
) -> Reals:
    """Solves lower[i]·x[i−1] + diagonal[i]·x[i] + upper[i]·x[i+1] = rhs[i] along numpy's `axis`.

    There is no pivoting, so the systems should be diagonally dominant or positive definite. Each
    has 2 to 1,024 rows.

    Args:
        lower, diagonal, upper: Each is one number, one for each row, or has the axes of `rhs` and
            broadcasts to it. `lower[0]` and `upper[-1]` are not read, and may be left out.
        rhs: The right-hand sides.
        zero_mean: Gives a system whose rows all sum to zero the answer of zero mean.
        out: An array to put the answers in.
        precision: The default is "single" if `rhs` and every band that is an array are float32.
        adapter and so on: As for `Grid`.

    Raises:
        SolveError: It names a system with a zero pivot, counted in C's order without `axis`.
    """
    check_keys(options, DEVICE_OPTIONS)
    load = plain("rhs", rhs)
    if axis not in range(-load.ndim, load.ndim):
        raise InputError(f"`axis` is {axis!r}; expected the number of an axis of {load.shape}")
    axis = int(axis) % load.ndim
    given = {"lower": lower, "diagonal": diagonal, "upper": upper}
    bands = {name: plain(name, values) for name, values in given.items()}
    are_single = all(is_single(it.dtype) for it in (load, *bands.values()) if it.ndim)
    precision = precision_for(options, are_single=are_single)
    if out is None:
        out = np.empty(load.shape, np.float32 if precision == "single" else np.float64)
    check_out(out, load.shape)

    # The kernels take the rows as the fastest index or as the slowest.
    place = 0 if axis == 0 else load.ndim - 1
    spread = {name: _spread(name, band, load.shape, axis) for name, band in bands.items()}
    dtype = np.float32 if are_single and precision == "single" else np.float64
    arrays = [
        reals(name, np.moveaxis(array, axis, place), dtype)
        for name, array in {**spread, "rhs": load}.items()
    ]
    levels = load.shape[axis]
    columns = batch(options, precision, levels, load.size // max(levels, 1))
    is_level_fastest = place == load.ndim - 1
    # `out` may be one of the inputs, which a failure must leave as they are.
    is_input = any(np.may_share_memory(out, array) for array in arrays)
    answers = np.empty_like(out) if is_input else out
    read_into(
        np.moveaxis(answers, axis, place),
        lambda it: _native.solve_tridiagonal(
            columns, is_level_fastest, bool(zero_mean), arrays, it
        ),
    )
    if fault := first_not_finite("x", answers):
        if cause := first_not_finite("rhs", load):
            raise InputError(f"{cause}; it must be finite")
        raise SolveError(f"{fault}: the values are too large for {precision} precision")
    if is_input:
        out[...] = answers
    return out


def _spread(name: str, band: NDArray[Any], shape: tuple[int, ...], axis: int) -> NDArray[Any]:
    given = band.shape
    if band.ndim == 1:
        band = band.reshape([-1 if at == axis else 1 for at in range(len(shape))])
    if band.ndim == len(shape) and band.shape[axis] == shape[axis] - 1 and name != "diagonal":
        padding = (1, 0) if name == "lower" else (0, 1)
        band = np.pad(band, [padding if at == axis else (0, 0) for at in range(len(shape))])
    if band.ndim in (0, len(shape)):
        if all(own in (1, wanted) for own, wanted in zip(band.shape, shape, strict=False)):
            return np.broadcast_to(band, shape)
    raise InputError(
        f"`{name}` has shape {given}; expected one number, ({shape[axis]},) or {shape}"
    )
