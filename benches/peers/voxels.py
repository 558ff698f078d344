"""Times the tortuosity of a voxel image: halocline's Python package, and TauFactor on PyTorch.

    python3 benches/peers/voxels.py [--side 256] [halocline] [taufactor]

The image is smoothed noise. Prints one JSON object for each way. Every tortuosity is compared with
that of a field whose balance the host has checked in each voxel.
"""

import argparse
import json
import statistics
import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy
from numpy.typing import NDArray
from scipy import ndimage
from timing import timed

import halocline

Image: TypeAlias = NDArray[numpy.bool_]
# A name, the share by which it may be off, and what gives the tortuosity.
Way: TypeAlias = tuple[str, float, Callable[[], float]]

POROSITY = 0.35
ENDS = {"x-low": "dirichlet:1", "x-high": "dirichlet:0"}
TIMED_RUNS = 3


def image(side: int) -> Image:
    noise = numpy.random.default_rng(0).standard_normal((side,) * 3, numpy.float32)
    smooth = ndimage.gaussian_filter(noise, 3.0)
    pores: Image = smooth < numpy.quantile(smooth, POROSITY)
    return pores


def tortuosity(pores: Image, flow: float) -> float:
    return float(pores.mean() * len(pores) / flow)


def checked_tortuosity(pores: Image) -> float:
    u = halocline.solve(k=pores, boundary=ENDS).u
    outflow = numpy.zeros_like(u)
    for axis in range(3):
        own, values, out = (numpy.moveaxis(it, axis, 0) for it in (pores, u, outflow))
        flux = own[1:] * own[:-1] * (values[:-1] - values[1:])
        out[:-1] += flux
        out[1:] -= flux
    leaving = 2 * pores[..., -1] * u[..., -1]
    outflow[..., 0] += 2 * pores[..., 0] * (u[..., 0] - 1)
    outflow[..., -1] += leaving
    # u lies between 0 and 1, so the flow is wrong by no more than this sum.
    is_balanced = abs(outflow).sum() < 1e-6 * leaving.sum()
    return tortuosity(pores, leaving.sum()) if is_balanced else float("nan")


def with_halocline(pores: Image) -> Iterator[Way]:
    def solve(**options: Any) -> float:  # noqa: ANN401
        return tortuosity(pores, halocline.solve(k=pores, boundary=ENDS, **options).flow("x-high"))

    yield "halocline.solve", 1e-6, solve
    yield "halocline.solve, max_error=1e-3", 1e-3, partial(solve, max_error=1e-3)


def with_taufactor(pores: Image) -> Iterator[Way]:
    import taufactor

    # TauFactor takes the flow along the first axis.
    turned = numpy.ascontiguousarray(pores.T, numpy.uint8)

    def solve(criterion: float) -> float:
        tau = taufactor.Solver(turned).solve(verbose=False, conv_crit=criterion)
        return float(numpy.asarray(tau).item())

    for criterion in (1e-2, 1e-3):
        yield f"TauFactor, conv_crit={criterion}", criterion, partial(solve, criterion)


PEERS = {"halocline": with_halocline, "taufactor": with_taufactor}


def main() -> int:
    parser = argparse.ArgumentParser(description="Times the tortuosity of a voxel image.")
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("peers", nargs="*", default=list(PEERS), help=", ".join(PEERS))
    arguments = parser.parse_args()
    pores = image(arguments.side)
    expected, verified = checked_tortuosity(pores), True
    for name, allowed, solve in (way for peer in arguments.peers for way in PEERS[peer](pores)):
        tau, times = timed(solve, 1 + TIMED_RUNS)
        error = abs(tau / expected - 1)
        row = {"way": name, "ms": statistics.median(times[1:]), "tortuosity": tau, "error": error}
        print(json.dumps(row | {"verified": error < allowed}), flush=True)
        verified &= error < allowed
    return 0 if verified else 1


if __name__ == "__main__":
    sys.exit(main())
