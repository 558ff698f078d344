"""From arrays as people hold them to those that the native part takes, and back."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import InputError

# Of float32 or float64, which only the precision tells.
Reals: TypeAlias = NDArray[Any]


def plain(name: str, values: object) -> NDArray[Any]:
    """`values` as an array of real numbers or bools, without a copy where it is one."""
    if _is_list(values) and _holds_masked(values):
        raise _masked(name)
    try:
        array = np.asanyarray(values)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` is no array: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"`{name}` holds {array.dtype}; expected real numbers or bools")
    if np.ma.is_masked(array):
        raise _masked(name)
    return np.asarray(array)


def _is_list(values: object) -> TypeGuard[Sequence[Any]]:
    return isinstance(values, Sequence) and not isinstance(values, str | memoryview)


def _holds_masked(values: Sequence[Any]) -> bool:
    """numpy drops the masks of the arrays in a list."""
    if all(issubclass(kind, int | float | np.generic) for kind in set(map(type, values))):
        return False
    return any(
        _holds_masked(item) if _is_list(item) else np.ma.is_masked(np.asanyarray(item))
        for item in values
    )


def _masked(name: str) -> InputError:
    return InputError(
        f"`{name}` has masked entries; say what they stand for with `.filled(value)`. "
        "k = 0 makes a wall"
    )


def reals(name: str, values: object, dtype: DTypeLike | None = None) -> Reals:
    """`values` in C's order, as `dtype`, or else as float32 if that holds them exactly."""
    array = plain(name, values)
    if dtype is None:
        dtype = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED"])


def is_single(dtype: np.dtype[Any]) -> bool:
    """Whether such values have been rounded to float32, or further."""
    return dtype.kind == "f" and dtype.itemsize <= 4


def check_out(out: object, shape: tuple[int, ...]) -> None:
    """Refuses, before any work is done, an `out` that cannot take the answer."""
    if not isinstance(out, np.ndarray) or np.ma.isMaskedArray(out):
        raise InputError(f"`out` is a {type(out).__name__}; expected a plain numpy array")
    if out.shape != shape or out.dtype.kind != "f":
        raise InputError(
            f"`out` holds {out.dtype} in shape {out.shape}; expected floats in {shape}"
        )
    if not out.flags.writeable:
        raise InputError("`out` is read-only")


def read_into(out: Reals, read: Callable[[Reals], None]) -> None:
    """Has `read` fill `out`, by way of another array if it cannot write that one."""
    if out.flags.c_contiguous and out.flags.aligned and out.dtype in (np.float32, np.float64):
        read(out)
    else:
        staging = np.empty(out.shape)
        read(staging)
        out[...] = staging


def is_plainly_finite(array: NDArray[Any]) -> bool:
    """One pass that writes nothing. Huge values can fail it too."""
    with np.errstate(all="ignore"):
        return bool(np.isfinite(array.sum()))


def first_not_finite(name: str, array: NDArray[Any]) -> str | None:
    """Such as `rhs[3, 7] is nan`."""
    if is_plainly_finite(array) or (is_finite := np.isfinite(array)).all():
        return None
    index = np.unravel_index(np.argmin(is_finite), array.shape)
    return f"{name}[{', '.join(map(str, index))}] is {array[index]}"
