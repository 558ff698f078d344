"""Times CuPy's CG on the matrix of `halocline bench cg`, to run beside it.

    python3 benches/peers/cupy_cg.py 250 1000 4000

Prints one JSON object for each grid side. Needs CuPy and an NVIDIA GPU.
"""

import argparse
import json
import statistics
import sys
import time

import cupy
from cupyx.scipy import sparse
from cupyx.scipy.sparse import linalg

# These repeat src/bin/halocline/bench/problem.rs.
SIDE = 10.0
TIMESTEP = 0.004
TOLERANCE = 1e-15
CHANNEL = [(0.0, 6.0, 1.0, 2.0), (5.0, 6.0, 1.0, 8.0), (5.0, 10.0, 7.0, 8.0)]
TIMED_RUNS = 3


def build_problem(n: int) -> tuple[sparse.csr_matrix, cupy.ndarray]:
    """The matrix and right-hand side of the benchmark's first step on n x n cells."""
    centres = (cupy.arange(n) + 0.5) * SIDE / n
    x, y = centres[None, :], centres[:, None]
    in_channel = cupy.zeros((n, n), dtype=bool)
    for x0, x1, y0, y1 in CHANNEL:
        in_channel |= (x0 <= x) & (x < x1) & (y0 <= y) & (y < y1)
    k = cupy.where(in_channel, 10.0, 0.01)
    rhs = cupy.where(in_channel & (x < 1.0), 2.5, 0.01).ravel()

    per_face = TIMESTEP * (n / SIDE) ** 2 / 2
    east = cupy.pad(per_face * (k[:, :-1] + k[:, 1:]), ((0, 0), (0, 1))).ravel()[:-1]
    north = (per_face * (k[:-1] + k[1:])).ravel()
    diagonal = cupy.ones(n * n)
    for weights, stride in ((east, 1), (north, n)):
        diagonal[:-stride] += weights
        diagonal[stride:] += weights
    bands = [-north, -east, diagonal, -east, -north]
    return sparse.diags(bands, [-n, -1, 0, 1, n], format="csr"), rhs


def time_cg(n: int) -> dict[str, object]:
    """The median time of an iteration over whole solves, and whether the answer is right."""
    matrix, rhs = build_problem(n)
    goal = TOLERANCE * float(cupy.linalg.norm(rhs - matrix @ rhs))

    # The warm-up counts the iterations, so that the timed runs need no callback.
    iterates: list[None] = []
    linalg.cg(matrix, rhs, x0=rhs, rtol=0.0, atol=goal, callback=lambda _: iterates.append(None))
    seconds = []
    for _ in range(TIMED_RUNS):
        cupy.cuda.runtime.deviceSynchronize()
        started = time.perf_counter()
        u, status = linalg.cg(matrix, rhs, x0=rhs, rtol=0.0, atol=goal)
        cupy.cuda.runtime.deviceSynchronize()
        seconds.append(time.perf_counter() - started)

    floor = sys.float_info.epsilon * cupy.linalg.norm(abs(matrix) @ abs(u) + rhs)
    return {
        "peer": f"CuPy {cupy.__version__} CG, CSR",
        "device": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "size": f"{n}x{n}",
        "iterations": len(iterates),
        "ms": 1e3 * statistics.median(seconds) / len(iterates),
        "verified": status == 0 and bool(cupy.linalg.norm(rhs - matrix @ u) <= 100 * floor),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description="Times CuPy's CG on halocline's benchmark matrix.")
    parser.add_argument("sides", type=int, nargs="*", default=[250, 1000, 4000])
    verified = True
    for side in parser.parse_args().sides:
        row = time_cg(side)
        print(json.dumps(row), flush=True)
        verified &= bool(row["verified"])
    return 0 if verified else 1


if __name__ == "__main__":
    sys.exit(main())
