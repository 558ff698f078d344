"""WGSL of the user's own: kernels over fields, and explicit schemes."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, overload

from . import _native
from ._arrays import Reals
from ._devices import Turns
from ._errors import InputError
from ._grid import Field, Grid, Values
from ._options import check_keys, count, counts
from ._sides import Boundary, ghost_rules

Ghosts: TypeAlias = Mapping[str, Boundary] | Sequence[str]


def _rules(arrays: Ghosts) -> dict[str, list[tuple[str, str]]]:
    named = arrays if isinstance(arrays, Mapping) else dict.fromkeys(_names(arrays), "neumann")
    return {name: ghost_rules(boundary) for name, boundary in named.items()}


def _reach(reach: int | Sequence[int] | None, grid: Grid) -> list[int] | None:
    each = counts("reach", reach)
    return each * len(grid.shape) if each and len(each) == 1 else each


def _names(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


class Kernel:
    """A WGSL function `update` that gives each cell its value from the cells of other fields.

        load = Kernel(grid, "fn update() -> Real { return u(0, 0) / params.dt; }",
                      inputs={"u": "neumann"}, parameters={"dt": 0.1})
        load(u, out=b)

    Args:
        grid: The cells that it runs on.
        wgsl: The function. It reads an input at an offset as `u(x, y)`, with x first.
        inputs: For each name, what lies beyond the sides: one KIND, or a dict from SIDE to KIND.
            KIND is "neumann" (the default), "periodic", "reflective", "negated-reflective",
            "dirichlet:V" for V on the side itself, or "ghost:V" for V in the cells beyond it.
            A list of names gives each the default.
        outputs: The members of `Outputs`, if `update` returns that and not one `Real`.
        parameters: The first values of `params.NAME`.
        grids: For the inputs and outputs that lie on `grid.faces(..)` or `grid.surface()`, that.
        reach: How far it reads, or how far along each axis, x first. The default is 1.
    """

    def __init__(
        self,
        grid: Grid,
        wgsl: str,
        inputs: Ghosts = (),
        outputs: str | Sequence[str] = "output",
        *,
        parameters: Mapping[str, float] | None = None,
        grids: Mapping[str, Grid] | None = None,
        reach: int | Sequence[int] | None = None,
    ) -> None:
        rules, outputs, grids = _rules(inputs), _names(outputs) or ["output"], grids or {}
        check_keys(grids, [*rules, *outputs], "input or output")
        self._inputs = [(name, grids.get(name, grid)) for name in rules]
        self._outputs = [(name, grids.get(name, grid)) for name in outputs]
        self._turns = Turns()
        self._native = _native.Kernel(
            grid._native,
            wgsl,
            [(name, on._native, rules[name]) for name, on in self._inputs],
            [(name, on._native) for name, on in self._outputs],
            dict(parameters or {}),
            _reach(reach, grid),
        )

    @overload
    def __call__(self, /, *inputs: Values, out: Field, **named: Values) -> Field: ...

    @overload
    def __call__(
        self, /, *inputs: Values, out: Sequence[Field] | None = ..., **named: Values
    ) -> Any: ...  # noqa: ANN401

    def __call__(
        self, /, *inputs: Values, out: Field | Sequence[Field] | None = None, **named: Values
    ) -> Any:
        """Runs it on fields or arrays, by the inputs' names or in their order.

        It gives `out`, or else a new field. With several outputs, those are tuples of fields.
        """
        rest = [name for name, _ in self._inputs[len(inputs) :]]
        check_keys(named, rest, "further input")
        inputs += tuple(named[name] for name in rest if name in named)
        if out is None:
            out = [grid.field() for _, grid in self._outputs]
            out = out[0] if len(out) == 1 else out
        outputs = (out,) if isinstance(out, Field) else tuple(out)
        if not all(isinstance(field, Field) for field in outputs):
            raise InputError("a kernel's `out` must be a Field, or one for each output")
        if (len(inputs), len(outputs)) != (len(self._inputs), len(self._outputs)):
            raise InputError(
                f"the kernel has {len(self._inputs)} inputs and {len(self._outputs)} outputs, "
                f"and was given {len(inputs)} and {len(outputs)}"
            )
        if len(set(outputs)) < len(outputs):
            raise InputError("`out` has one field twice")
        pairs = zip(self._inputs, inputs, strict=True)
        fields = [grid._field_of(name, values) for (name, grid), values in pairs]
        # Cells read their neighbours, so one that is also written needs its old values kept.
        fields = [field.grid.field(field) if field in outputs else field for field in fields]
        with self._turns.take():
            self._native.run([it._native for it in fields], [it._native for it in outputs])
        return out if isinstance(out, Field) else outputs

    def set_parameters(self, **values: float) -> None:
        """Changes `params.NAME` for the runs to come. Nothing is compiled anew."""
        with self._turns.take():
            for name, value in values.items():
                self._native.set_parameter(name, value)


class Stencil:
    """An explicit scheme in WGSL, with its variables on the device and the time they have reached.

    Args:
        grid: The cells that it runs on.
        wgsl: `fn update() -> State` and, unless every run is given `dt`, `fn dt_limit`.
        variables: For each name, what lies beyond the sides, as for a `Kernel`. They start as 0.
        coefficients: The same for fields that the steps only read.
        parameters: The first values of `params.NAME`.
        reach: How far a substep reads, or how far along each axis, x first. The default is 1.
        substeps: How often `update` runs in a step.
        safety: What the least `dt_limit` is multiplied by.
        non_negative: The variables that may not end a run below zero.
    """

    def __init__(
        self,
        grid: Grid,
        wgsl: str,
        variables: Ghosts,
        *,
        coefficients: Ghosts = (),
        parameters: Mapping[str, float] | None = None,
        reach: int | Sequence[int] | None = None,
        substeps: int = 1,
        safety: float = 0.9,
        non_negative: str | Sequence[str] = (),
    ) -> None:
        scheme = {
            "wgsl": wgsl,
            "variables": list(_rules(variables).items()),
            "coefficients": list(_rules(coefficients).items()),
            "parameters": dict(parameters or {}),
            "non_negative": _names(non_negative),
            "reach": _reach(reach, grid),
            "substeps": count("substeps", substeps),
            "safety": safety,
        }
        self._grid, self._turns = grid, Turns()
        self._native = _native.Stencil(grid._native, grid._tuner, scheme)

    @property
    def time(self) -> float:
        """The time reached, from 0."""
        with self._turns.take():
            return self._native.clock()[0]

    @property
    def steps(self) -> int:
        """The steps taken."""
        with self._turns.take():
            return self._native.clock()[1]

    def write(self, name: str, values: Values) -> None:
        """Replaces a variable or a coefficient by one number, an array or a field."""
        field = self._grid._field_of(name, values)
        with self._turns.take():
            self._native.write(name, field._native)

    @overload
    def read(self, name: str, out: Field) -> Field: ...

    @overload
    def read(self, name: str, out: Reals | None = ...) -> Reals: ...

    def read(self, name: str, out: Reals | Field | None = None) -> Reals | Field:
        """A variable as a new array, or in `out`. A `Field` keeps it on the device."""
        field = out if isinstance(out, Field) else self._grid.field()
        with self._turns.take():
            self._native.read(name, field._native)
        return field if isinstance(out, Field) else field.read(out)

    def run(self, steps: int, dt: float | None = None) -> None:
        """Takes this many steps of `dt`, or else of the length that `dt_limit` allows.

        Raises:
            SolveError: A value is not finite, or negative where it may not be. It names the cell.
        """
        with self._turns.take():
            self._native.run(count("steps", steps), dt)

    def run_until(self, end: float, dt: float | None = None) -> None:
        """Steps until the time is `end`. The last step is shortened to land there."""
        with self._turns.take():
            self._native.run_until(end, dt)

    def set_parameters(self, **values: float) -> None:
        """Changes `params.NAME` for the steps to come. Nothing is compiled anew."""
        with self._turns.take():
            for name, value in values.items():
                self._native.set_parameter(name, value)
