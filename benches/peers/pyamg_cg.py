"""Times PyAMG's set-up, and CG with its V-cycle, on the matrix of `halocline bench multigrid`.

    python3 benches/peers/pyamg_cg.py 250 1000 4000

Prints one JSON object for each grid side and method. Needs PyAMG and py-cpuinfo.
"""

import argparse
import json
import sys
import time

import cpuinfo
import pyamg
from problem import Problem, first_step
from scipy.sparse import linalg

METHODS = ["ruge_stuben_solver", "smoothed_aggregation_solver"]


def time_method(problem: Problem, method: str) -> dict[str, object]:
    """One run, as it takes long enough."""
    goal, iterates = problem.goal(), list[None]()
    started = time.perf_counter()
    cycle = getattr(pyamg, method)(problem.matrix).aspreconditioner()
    ready = time.perf_counter()
    # PyAMG's own CG tests the true residual, which rounding keeps above this goal.
    u, status = linalg.cg(
        problem.matrix,
        problem.rhs,
        x0=problem.rhs,
        rtol=0.0,
        atol=goal,
        M=cycle,
        callback=lambda _: iterates.append(None),
    )
    solved = time.perf_counter()
    return {
        "peer": f"PyAMG {pyamg.__version__} {method}, in SciPy's CG",
        "device": cpuinfo.get_cpu_info()["brand_raw"],
        "iterations": len(iterates),
        "setup_ms": 1e3 * (ready - started),
        "solve_ms": 1e3 * (solved - ready),
        "verified": status == 0 and problem.is_solved_by(u),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description="Times PyAMG on halocline's benchmark matrix.")
    parser.add_argument("sides", type=int, nargs="*", default=[250, 1000, 4000])
    verified = True
    for side in parser.parse_args().sides:
        problem = first_step(side)
        for method in METHODS:
            row = {"size": f"{side}x{side}"} | time_method(problem, method)
            print(json.dumps(row), flush=True)
            verified &= bool(row["verified"])
    return 0 if verified else 1


if __name__ == "__main__":
    sys.exit(main())
