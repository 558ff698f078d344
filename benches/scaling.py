"""Models the time on 2 to 64 GPUs from what one GPU measures.

Usage: scaling.py [--side CELLS] [--latency MICROSECONDS] [--bandwidth GB_S] [HALOCLINE]

It prints Markdown tables. docs/performance.md explains the model.
"""

import argparse
import json
import subprocess
from dataclasses import dataclass
from functools import cache
from typing import TypedDict

SPLITS = [(1, 1), (1, 2), (2, 2), (2, 4), (4, 4), (4, 8), (8, 8)]
DEEP_HALO = 48
# The largest grid that one card is asked to hold, for all the devices that it stands for.
MOST_CELLS = 2**28


@dataclass(frozen=True)
class Kernel:
    """What one iteration or step needs from its neighbours."""

    name: str
    precision: str
    round_trips: float
    # For each cell along a cut, in each direction.
    bytes_sent: float
    # The layers of its neighbours' cells that a subdomain updates too.
    repeated_layers: int


KERNELS = [
    # One layer of r, w and p travels with the sums.
    Kernel("cg", "double", 1, 3 * 8, 0),
    # A deep halo of x and d lasts as many steps as it has layers.
    Kernel("chebyshev", "double", 1 / DEEP_HALO, 2 * 8, DEEP_HALO),
    # Two layers of three variables before each of two substeps, and the least dt.
    Kernel("shallow-water", "single", 3, 2 * 2 * 3 * 4, 0),
]


@dataclass(frozen=True)
class Costs:
    """The milliseconds of a round trip, and of each byte that a device receives."""

    round_trip: float
    byte: float

    def of(self, round_trips: float, received: float) -> float:
        return round_trips * self.round_trip + received * self.byte


class Row(TypedDict):
    """What the model reads of a benchmark's result."""

    ms: float
    solve_iterations: int
    round_trips: int
    received_bytes: int


@cache
def measure(halocline: str, kernel: str, size: tuple[int, int], *more: str) -> Row:
    """The row of one benchmark."""
    command = [halocline, "bench", kernel, "--size", "x".join(map(str, size)), *more]
    done = subprocess.run([*command, "--tune", "off", "--json"], check=True, stdout=subprocess.PIPE)
    row: Row = json.loads(done.stdout)["rows"][0]
    return row


def host_costs(halocline: str, side: int) -> Costs:
    """From a thin and a deep halo, which go through the host and back to the same device."""
    halo = ("--loopback", "2", "--subdomains", "1x2", "--halo-depth")
    thin, deep = (
        measure(halocline, "halo", (side, 2 * DEEP_HALO), *halo, str(depth))["ms"]
        for depth in (1, DEEP_HALO)
    )
    # One thread serves both devices, and each of those receives two sides' layers.
    layer = 2 * 2 * side * 8
    byte = max(deep - thin, 0.0) / ((DEEP_HALO - 1) * layer)
    return Costs(thin - byte * layer, byte)


def stencil_ms(
    halocline: str, kernel: Kernel, part: tuple[int, int], split: tuple[int, int], costs: Costs
) -> float:
    """One iteration or step of the subdomain that has the most neighbours."""
    (nx, ny), (across, up) = part, (min(parts - 1, 2) for parts in split)
    size = (nx + across * kernel.repeated_layers, ny + up * kernel.repeated_layers)
    alone = measure(halocline, kernel.name, size, "--precision", kernel.precision)["ms"]
    if across + up == 0:
        return alone
    return alone + costs.of(kernel.round_trips, kernel.bytes_sent * (across * ny + up * nx))


def multigrid_ms(
    halocline: str, part: tuple[int, int], split: tuple[int, int], costs: Costs
) -> float:
    """One iteration with its share of a solve's checks. A real solve gives its traffic."""
    alone = measure(halocline, "multigrid", part)
    own = alone["ms"] / alone["solve_iterations"]
    if split == (1, 1):
        return own
    # Past that size the traffic is taken to stay as it is.
    p, q = [(p, q) for p, q in SPLITS if p * q * part[0] * part[1] <= MOST_CELLS][-1]
    p, q = min(p, split[0]), min(q, split[1])
    more = ("--loopback", str(p * q), "--subdomains", f"{p}x{q}")
    row = measure(halocline, "multigrid", (p * part[0], q * part[1]), *more)
    received = row["received_bytes"] / (p * q)
    # A cell of a halo is received in f32, and then smoothed like the device's own.
    repeated = received / row["solve_iterations"] / 4 / (part[0] * part[1])
    waiting = costs.of(row["round_trips"], received) / row["solve_iterations"]
    return own * (1 + repeated) + waiting


def print_table(halocline: str, side: int, is_weak: bool, costs: Costs) -> None:
    names = ["multigrid", *(kernel.name for kernel in KERNELS)]
    print(f"\n| GPUs, {'weak' if is_weak else 'strong'} (a model) | " + " | ".join(names) + " |")
    print("|---" * (1 + len(names)) + "|")
    first: list[float] = []
    for split in SPLITS:
        part = (side, side) if is_weak else (side // split[0], side // split[1])
        times = [multigrid_ms(halocline, part, split, costs)]
        times += [stencil_ms(halocline, kernel, part, split, costs) for kernel in KERNELS]
        first = first or times
        cells = (
            f"{ms:.3f} ms, " + (f"{one / ms:.0%}" if is_weak else f"{one / ms:.1f} times")
            for one, ms in zip(first, times, strict=True)
        )
        print(f"| {split[0] * split[1]} | " + " | ".join(cells) + " |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halocline", nargs="?", default="halocline")
    parser.add_argument("--side", type=int, default=4000)
    parser.add_argument("--latency", type=float, default=5.0, help="the network's, in microseconds")
    parser.add_argument("--bandwidth", type=float, default=25.0, help="the network's, in GB/s")
    options = parser.parse_args()

    host = host_costs(options.halocline, options.side)
    print(f"A round trip takes {host.round_trip:.4f} ms, and each MB {host.byte * 1e6:.4f} ms.")
    costs = Costs(host.round_trip + options.latency / 1e3, host.byte + 1e-6 / options.bandwidth)
    for is_weak in (False, True):
        print_table(options.halocline, options.side, is_weak, costs)


if __name__ == "__main__":
    main()
