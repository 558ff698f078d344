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
from problem import first_step

TIMED_RUNS = 3


def time_cg(n: int) -> dict[str, object]:
    """The median time of a solve and of an iteration, and whether the answer is right."""
    problem = first_step(n)
    matrix, rhs, goal = sparse.csr_matrix(problem.matrix), cupy.asarray(problem.rhs), problem.goal()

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

    return {
        "peer": f"CuPy {cupy.__version__} CG, CSR",
        "device": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "size": f"{n}x{n}",
        "iterations": len(iterates),
        "solve_ms": 1e3 * statistics.median(seconds),
        "ms": 1e3 * statistics.median(seconds) / len(iterates),
        "verified": status == 0 and problem.is_solved_by(u.get()),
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
