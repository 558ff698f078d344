"""Times cuSPARSE's gtsv2StridedBatch, to run beside `halocline bench tridiagonal`.

    python3 benches/peers/cusparse_gtsv.py --levels 56 --cells 163842

Prints one JSON object for each precision. Needs CuPy and an NVIDIA GPU.
"""

import argparse
import json
import statistics
import sys

import cupy
from cupy_backends.cuda.libs import cusparse

WARM_UP_CALLS = 3
TIMED_CALLS = 20


def build_systems(levels: int, cells: int, dtype: str) -> list[cupy.ndarray]:
    """Diagonally dominant, level-fastest systems: three diagonals, right-hand side and solution."""
    random = cupy.random.default_rng(1)
    lower, upper = -2 * random.random((2, cells, levels))
    lower[:, 0] = upper[:, -1] = 0
    diagonal = 1 - lower - upper
    solution = 2 * random.random((cells, levels)) - 1
    rhs = diagonal * solution
    rhs += lower * cupy.roll(solution, 1, axis=1) + upper * cupy.roll(solution, -1, axis=1)
    return [array.astype(dtype) for array in (lower, diagonal, upper, rhs, solution)]


def time_gtsv(levels: int, cells: int, dtype: str) -> dict[str, object]:
    """The median time of a call by the device's clock, and whether the answer is right."""
    lower, diagonal, upper, rhs, solution = build_systems(levels, cells, dtype)
    x = rhs.copy()
    name = {"float32": "s", "float64": "d"}[dtype] + "gtsv2StridedBatch"
    pointers = [array.data.ptr for array in (lower, diagonal, upper, x)]
    arguments = (cupy.cuda.device.get_cusparse_handle(), levels, *pointers, cells, levels)
    workspace_bytes = getattr(cusparse, name + "_bufferSizeExt")(*arguments)
    workspace = cupy.empty(workspace_bytes, dtype="uint8")

    times = []
    for _ in range(WARM_UP_CALLS + TIMED_CALLS):
        # cuSPARSE solves in place. Restoring the right-hand side is not timed.
        x[...] = rhs
        start, end = cupy.cuda.Event(), cupy.cuda.Event()
        start.record()
        getattr(cusparse, name)(*arguments, workspace.data.ptr)
        end.record()
        end.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, end))

    return {
        "peer": f"cuSPARSE {name}",
        "device": cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        "size": f"{levels}x{cells}",
        "precision": dtype,
        "ms": statistics.median(times[WARM_UP_CALLS:]),
        "verified": bool(abs(x - solution).max() <= 32 * cupy.finfo(dtype).eps),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description="Times cuSPARSE's batched tridiagonal solver.")
    parser.add_argument("--levels", type=int, default=56)
    parser.add_argument("--cells", type=int, default=163842)
    options = parser.parse_args()
    rows = [time_gtsv(options.levels, options.cells, dtype) for dtype in ("float32", "float64")]
    for row in rows:
        print(json.dumps(row))
    return 0 if all(row["verified"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
