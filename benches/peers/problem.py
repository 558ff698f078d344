"""The solver benchmarks' matrix. It repeats src/bin/halocline/bench/problem.rs."""

import sys
from dataclasses import dataclass

import numpy
from numpy.typing import NDArray
from scipy import sparse

SIDE = 10.0
TIMESTEP = 0.004
TOLERANCE = 1e-15
CHANNEL = [(0.0, 6.0, 1.0, 2.0), (5.0, 6.0, 1.0, 8.0), (5.0, 10.0, 7.0, 8.0)]


@dataclass
class Problem:
    """The right-hand side is also the first guess."""

    matrix: sparse.csr_matrix
    rhs: NDArray[numpy.float64]

    def goal(self) -> float:
        """What the recurrence's residual must reach."""
        return TOLERANCE * float(numpy.linalg.norm(self.rhs - self.matrix @ self.rhs))

    def is_solved_by(self, u: NDArray[numpy.float64]) -> bool:
        floor = sys.float_info.epsilon * numpy.linalg.norm(abs(self.matrix) @ abs(u) + self.rhs)
        return bool(numpy.linalg.norm(self.rhs - self.matrix @ u) <= 100 * floor)


def first_step(n: int) -> Problem:
    """The first step of TeaLeaf's benchmark, on n x n cells."""
    centres = (numpy.arange(n) + 0.5) * SIDE / n
    x, y = centres[None, :], centres[:, None]
    in_channel = numpy.zeros((n, n), dtype=bool)
    for x0, x1, y0, y1 in CHANNEL:
        in_channel |= (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
    k = numpy.where(in_channel, 10.0, 0.01)
    rhs = numpy.where(in_channel & (x < 1.0), 2.5, 0.01).ravel()

    per_face = TIMESTEP * (n / SIDE) ** 2 / 2
    east = numpy.pad(per_face * (k[:, :-1] + k[:, 1:]), ((0, 0), (0, 1))).ravel()[:-1]
    north = (per_face * (k[:-1] + k[1:])).ravel()
    diagonal = numpy.ones(n * n)
    for weights, stride in ((east, 1), (north, n)):
        diagonal[:-stride] += weights
        diagonal[stride:] += weights
    bands = [-north, -east, diagonal, -east, -north]
    return Problem(sparse.diags(bands, [-n, -1, 0, 1, n], format="csr"), rhs)
