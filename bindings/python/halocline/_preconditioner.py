"""A solver as the preconditioner of scipy's."""

import math

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._arrays import Reals, plain, reals
from ._devices import Turns
from ._errors import InputError
from ._grid import Grid


class Preconditioner:
    """What `Solver.as_preconditioner` gives: a linear operator on flattened arrays, for scipy.

    The values on the sides play no part. In held cells it is the identity. A cell that
    nothing flows to needs a residual of 0, as its row of the matrix is empty.

    Attributes:
        shape: (cells, cells).
        dtype: float64.
    """

    def __init__(self, grid: Grid, native: _native.Solver, tolerance: float) -> None:
        self._grid, self._turns, self._tolerance = grid, Turns(), tolerance
        self._native = native
        mask = self._grid.field()
        self._native.copy_held(mask._native)
        self._held = np.flatnonzero(mask.read())
        self.shape = (math.prod(self._grid.shape),) * 2
        self.dtype = np.dtype(np.float64)

    def matvec(self, residual: ArrayLike) -> Reals:
        """The correction for `residual`, in the same shape."""
        given = reals("residual", residual)
        if given.size != self.shape[0]:
            raise InputError(f"`residual` has {given.size} entries; expected {self.shape[0]}")
        load, solution = self._grid.field(given.reshape(self._grid.shape)), self._grid.field()
        with self._turns.take():
            self._native.precondition(load._native, solution._native, self._tolerance)
        correction = solution.read(np.empty(self._grid.shape)).ravel()
        correction[self._held] = given.ravel()[self._held]
        return correction.reshape(given.shape)

    def __matmul__(self, residuals: ArrayLike) -> Reals:
        """Applies the inverse to one residual, or to each column of several."""
        given = plain("residuals", residuals)
        return np.stack([*map(self.matvec, given.T)], 1) if given.ndim == 2 else self.matvec(given)

    __call__ = __matmul__
