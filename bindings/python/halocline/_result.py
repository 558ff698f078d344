"""What a solve gives."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Generic

from . import _native
from ._arrays import Reals
from ._errors import InputError, Report
from ._grid import Field, axis_name

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    ArrayT = TypeVar("ArrayT", default=Reals)
else:
    from typing import TypeVar

    ArrayT = TypeVar("ArrayT")


@dataclass(frozen=True, eq=False)
class Result(Report, Generic[ArrayT]):
    """The answer of a solve that converged, with its `Report`.

    For `flux` and `flow` it keeps its own copy of the answer on the device, with the operator. To
    free those, keep only `u`. A result that is pickled or copied leaves them behind.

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

    def _keep(self, operator: _native.Operator, solution: Field) -> None:
        vars(self)["_on_device"] = operator, solution

    def _kept(self) -> tuple[_native.Operator, Field]:
        if "_on_device" not in vars(self):
            raise InputError(
                "this copy of a result has no fluxes; ask for them before it is copied"
            )
        operator, solution = vars(self)["_on_device"]
        return operator, solution

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_on_device"}

    def flux(self, axis: str) -> Reals:
        """k·∂u/∂x − v·u on every face across "x", or the same across "y" or "z".

        The array has one more entry along that axis than `u`. Heat flows the opposite way.
        """
        operator, solution = self._kept()
        fluxes = solution.grid.faces(axis).field()
        operator.fluxes(solution._native, axis_name(axis), fluxes._native)
        return fluxes.read()

    def flow(self, side: str) -> float:
        """The total that flows out through a side such as "x-high", or into the "held" cells.

        "x" adds up both ends of that axis, and "all" every side. A flow comes from differences of
        u, so it can have fewer digits than `error_estimate` gives u.
        """
        operator, solution = self._kept()
        sides, held = operator.flow(solution._native)
        if side == "held":
            return held
        named = _native.sides_named(str(side), len(solution.shape))
        return sum(sides[axis][end] for axis, end in named)
