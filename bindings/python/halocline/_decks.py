"""TeaLeaf's decks."""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._devices import DEVICE_OPTIONS, DeviceOptions, gpus_for, precision_for, tuner_for
from ._errors import InputError
from ._options import check_keys, counts

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclass(frozen=True, eq=False)
class DeckResult:
    """A deck after its last step.

    Attributes:
        u: The temperature, in shape (ny, nx) or (nz, ny, nx), with row 0 at `ymin`.
        density: In the same shape.
        time: The time reached.
        iterations: Those of each step.
        summary: "volume", "mass", "energy" and "u", as in tea.out.
        test_problem: "problem", "expected", "percent_off" and "passed", if the deck was checked.
    """

    u: NDArray[np.float64] = field(repr=False)
    density: NDArray[np.float64] = field(repr=False)
    time: float
    iterations: list[int]
    summary: dict[str, float]
    test_problem: dict[str, float] | None


def run_deck(
    path: str | os.PathLike[str],
    *,
    solver: str | None = None,
    cycle: str = "auto",
    subdomains: str | Sequence[int] | None = None,
    **options: Unpack[DeviceOptions],
) -> DeckResult:
    """Runs a TeaLeaf deck to its end, and writes no file. What is doubtful in it draws a warning.

    Args:
        path: The deck's file.
        solver: A method in place of the deck's, such as "multigrid".
        cycle, subdomains, precision, adapter and so on: As for `solve`.
    """
    check_keys(options, DEVICE_OPTIONS)
    try:
        with open(path, "rb") as file:
            text = file.read(_native.MAX_DECK_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read the deck: {error}") from None
    chosen = {
        "solver": solver and str(solver),
        "cycle": str(cycle),
        "precision": precision_for(options),
        "subdomains": counts("subdomains", subdomains),
    }
    fields, rest = _native.run_deck(gpus_for(options), tuner_for(options), text, chosen)
    keys = json.loads(rest)
    for warning in keys.pop("warnings"):
        warnings.warn(warning, stacklevel=2)
    if (check := keys["test_problem"]) and not check["passed"]:
        warnings.warn(f"test_problem failed: U is {check['percent_off']:.3g} % off", stacklevel=2)
    shape = keys.pop("extent")[::-1]
    u, density = (values.reshape(shape) for values in fields)
    return DeckResult(u, density, **keys)
