"""Checks of the arguments that are no arrays."""

import difflib
import numbers
import re
from collections.abc import Collection, Iterable, Sequence

from ._errors import InputError

_MOST_COUNT = 2**32 - 1


def check_keys(given: Iterable[str], known: Collection[str], role: str = "argument") -> None:
    """Refuses a name that is not `known`, which would otherwise be lost in silence."""
    for name in given:
        if name not in known:
            likely = difflib.get_close_matches(name, known, 1, 0.75)
            hint = f"did you mean `{likely[0]}`?" if likely else f"there are {', '.join(known)}"
            raise InputError(f"there is no {role} `{name}` here; {hint}")


def count(name: str, value: object, least: int = 0) -> int:
    """A whole number. It may be written as 1e4."""
    is_whole = isinstance(value, numbers.Real) and value % 1 == 0
    if isinstance(value, numbers.Real) and is_whole and least <= float(value) <= _MOST_COUNT:
        return int(float(value))
    raise InputError(
        f"`{name}` is {value!r}; expected a whole number from {least} to {_MOST_COUNT}"
    )


def counts(name: str, values: str | int | Sequence[int] | None) -> list[int] | None:
    """One number for each axis, also as on the command line: "4x2"."""
    if values is None:
        return None
    if isinstance(values, str):
        if not re.fullmatch(r"\s*\d+\s*([xX×]\s*\d+\s*)*", values):
            raise InputError(f"`{name}` is {values!r}; expected whole numbers, such as '4x2'")
        values = [int(number) for number in re.findall(r"\d+", values)]
    return [count(name, value) for value in (values if isinstance(values, Iterable) else [values])]
