"""Times Poisson's equation from numpy to numpy: halocline's Python package, CuPy's CG and PyAMG.

    python3 benches/peers/poisson.py [--side 4096] [halocline] [cupy] [pyamg]

All sides are 0, f is noise, and each stops at 1e-10 of it. Prints one JSON object for each way.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy
from numpy.typing import NDArray
from scipy import fft, sparse
from timing import timed

Array: TypeAlias = NDArray[numpy.floating[Any]]
# A name, the runs to time after one that warms up, and the solve.
Way: TypeAlias = tuple[str, int, Callable[[], Array]]

TOLERANCE = 1e-10


def exact(rhs: Array) -> Array:
    """Sines are the eigenvectors of the discrete problem."""
    n = len(rhs)
    along = 4 * numpy.sin(numpy.pi * numpy.arange(1, n + 1) / (2 * n)) ** 2
    answer: Array = fft.idstn(fft.dstn(rhs, workers=-1) / (along + along[:, None]), workers=-1)
    return answer


def matrix(n: int) -> sparse.csr_matrix:
    diagonal = numpy.full(n, 2.0)
    diagonal[[0, -1]] = 3.0
    line = sparse.diags([-numpy.ones(n - 1), diagonal, -numpy.ones(n - 1)], [-1, 0, 1])
    return sparse.csr_matrix(sparse.kronsum(line, line))


def with_halocline(rhs: Array) -> Iterator[Way]:
    import halocline

    yield "halocline.solve", 9, lambda: halocline.solve(rhs, boundary="dirichlet").u
    solver, out = halocline.Solver(rhs.shape, boundary="dirichlet"), numpy.empty_like(rhs)
    yield "halocline.Solver, kept, with out=", 9, lambda: solver.solve(rhs, out=out).u


def with_cupy(rhs: Array) -> Iterator[Way]:
    import cupy
    from cupyx.scipy.sparse import csr_matrix, linalg

    kept = csr_matrix(matrix(len(rhs)))

    def solve() -> Array:
        u, _ = linalg.cg(kept, cupy.asarray(rhs.ravel()), rtol=TOLERANCE)
        return numpy.reshape(u.get(), rhs.shape)

    yield f"CuPy {cupy.__version__} CG, with its matrix on the device", 1, solve


def with_pyamg(rhs: Array) -> Iterator[Way]:
    import pyamg

    assembled, levels = matrix(len(rhs)), list[Any]()

    def solve() -> Array:
        return numpy.reshape(levels[0].solve(rhs.ravel(), tol=TOLERANCE, accel="cg"), rhs.shape)

    def set_up_and_solve() -> Array:
        levels.append(pyamg.ruge_stuben_solver(assembled))
        return solve()

    yield f"PyAMG {pyamg.__version__} classical, in CG", 0, set_up_and_solve
    yield "The same with its levels kept", 0, solve


PEERS = {"halocline": with_halocline, "cupy": with_cupy, "pyamg": with_pyamg}


def main() -> int:
    parser = argparse.ArgumentParser(description="Times Poisson's equation from numpy to numpy.")
    parser.add_argument("--side", type=int, default=4096)
    parser.add_argument("peers", nargs="*", default=list(PEERS), help=", ".join(PEERS))
    arguments = parser.parse_args()
    rhs = numpy.random.default_rng(0).uniform(-1, 1, (arguments.side,) * 2)
    expected, verified = exact(rhs), True
    for name, runs, solve in (way for peer in arguments.peers for way in PEERS[peer](rhs)):
        u, times = timed(solve, 1 + runs)
        warm, error = times[1:] or times, float(abs(u - expected).max() / abs(expected).max())
        row = {"way": name, "first_ms": times[0], "ms": statistics.median(warm)}
        row |= {"ms_min": min(warm), "ms_max": max(warm), "error": error, "verified": error < 1e-8}
        print(json.dumps(row), flush=True)
        verified &= error < 1e-8
    return 0 if verified else 1


if __name__ == "__main__":
    sys.exit(main())
