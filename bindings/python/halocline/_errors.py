"""The exceptions, and the report that a failed solve leaves."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class Report:
    """How far a solve came.

    Attributes:
        iterations: The iterations done.
        residual: ‖b − A·u‖₂ at the end.
        initial_residual: The same at the first guess.
        error_estimate: An estimate of max|u − exact| over max|u|, if there is one.
    """

    iterations: int
    residual: float
    initial_residual: float
    error_estimate: float | None


class Error(Exception):
    """What all of halocline's exceptions derive from."""

    __module__ = "halocline"


class InputError(Error, ValueError):
    """An argument cannot be used, or the job is too large for the device."""

    __module__ = "halocline"


class DeviceError(Error, RuntimeError):
    """There is no adapter, or it has failed or run out of memory."""

    __module__ = "halocline"


class SolveError(Error, ArithmeticError):
    """A solve did not converge or met a zero pivot, or a result is not finite.

    Attributes:
        report: How far it came, if it was an iterative solve.
    """

    __module__ = "halocline"

    def __init__(self, message: str, report: Report | None = None) -> None:
        super().__init__(message)
        self.report = report
