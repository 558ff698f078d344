"""What a solve gives."""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

from . import _native
from ._arrays import Reals
from ._errors import Report
from ._grid import Field, axis_name

ArrayT = TypeVar("ArrayT", Reals, Field)


@dataclass(frozen=True, eq=False)
class Result(Report, Generic[ArrayT]):
    """The answer of a solve that converged, with its `Report`.

    It keeps the answer and the operator on the device for `flux` and `flow`. To free those, keep
    only `u`.

    Attributes:
        u: The answer: `out` if that was given, and otherwise a new numpy array.
        solver: The method that ran, which is never "auto".
        cycle: The multigrid cycle that finished the solve, if one did.
        dropped_mean: What was taken from a singular problem's right-hand side, or 0.
    """

    u: ArrayT = field(repr=False)
    solver: str
    cycle: str | None
    dropped_mean: float
    _operator: _native.Operator = field(repr=False)
    _solution: Field = field(repr=False)

    def flux(self, axis: str) -> Reals:
        """k·∂u/∂x − v·u on every face across "x", or the same across "y" or "z".

        The array has one more entry along that axis than `u`. Heat flows the opposite way.
        """
        fluxes = self._solution.grid.faces(axis).field()
        self._operator.fluxes(self._solution._native, axis_name(axis), fluxes._native)
        return fluxes.read()

    def flow(self, side: str) -> float:
        """The total that flows out through a side such as "x-high", or into the "held" cells.

        "x" adds up both ends of that axis, and "all" every side.
        """
        sides, held = self._operator.flow(self._solution._native)
        if side == "held":
            return held
        named = _native.sides_named(str(side), len(self._solution.shape))
        return sum(sides[axis][end] for axis, end in named)
