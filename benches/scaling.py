"""Models the time on 2 to 64 GPUs from what one GPU measures.

Usage: scaling.py [--side CELLS] [--latency MICROSECONDS] [--bandwidth GB_S] [--tune EFFORT]
                  [--launcher "mpirun -n 2"] [HALOCLINE]

It prints Markdown tables. docs/performance.md explains the model.
"""

import argparse
import json
import shlex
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


# A command up to its kernel's name.
Bench = tuple[str, ...]


class Row(TypedDict):
    """What the model reads of a benchmark's result."""

    ms: float
    solve_iterations: int
    round_trips: int
    received_bytes: int


@cache
def measure(bench: Bench, kernel: str, size: tuple[int, int], *more: str) -> Row:
    """The row of one benchmark."""
    command = [*bench, kernel, "--size", "x".join(map(str, size)), *more]
    done = subprocess.run([*command, "--json"], check=True, stdout=subprocess.PIPE)
    row: Row = json.loads(done.stdout)["rows"][0]
    return row


def host_costs(bench: Bench, launcher: str | None, side: int) -> Costs:
    """From a thin and a deep halo, through the host and back to one device, or between ranks."""
    pair = ("--adapter", "0", "--adapter", "0") if launcher else ("--loopback", "2")
    halo = (*pair, "--subdomains", "1x2", "--halo-depth")
    launched = (*shlex.split(launcher or ""), *bench)
    thin, deep = (
        measure(launched, "halo", (side, 2 * DEEP_HALO), *halo, str(depth))["ms"]
        for depth in (1, DEEP_HALO)
    )
    # Each device receives two sides' layers. In one process, one thread serves both.
    layer = (1 if launcher else 2) * 2 * side * 8
    byte = max(deep - thin, 0.0) / ((DEEP_HALO - 1) * layer)
    return Costs(thin - byte * layer, byte)


def stencil_ms(
    bench: Bench, kernel: Kernel, part: tuple[int, int], split: tuple[int, int], costs: Costs
) -> float:
    """One iteration or step of the subdomain that has the most neighbours."""
    (nx, ny), (across, up) = part, (min(parts - 1, 2) for parts in split)
    size = (nx + across * kernel.repeated_layers, ny + up * kernel.repeated_layers)
    alone = measure(bench, kernel.name, size, "--precision", kernel.precision)["ms"]
    if across + up == 0:
        return alone
    return alone + costs.of(kernel.round_trips, kernel.bytes_sent * (across * ny + up * nx))


def multigrid_ms(
    bench: Bench, part: tuple[int, int], split: tuple[int, int], costs: Costs
) -> float:
    """One iteration with its share of a solve's checks. A real solve gives its traffic."""
    alone = measure(bench, "multigrid", part)
    own = alone["ms"] / alone["solve_iterations"]
    if split == (1, 1):
        return own
    # Past that size the traffic is taken to stay as it is.
    p, q = [(p, q) for p, q in SPLITS if p * q * part[0] * part[1] <= MOST_CELLS][-1]
    p, q = min(p, split[0]), min(q, split[1])
    more = ("--loopback", str(p * q), "--subdomains", f"{p}x{q}")
    row = measure(bench, "multigrid", (p * part[0], q * part[1]), *more)
    received = row["received_bytes"] / (p * q)
    # A cell of a halo is received in f32, and then smoothed like the device's own.
    repeated = received / row["solve_iterations"] / 4 / (part[0] * part[1])
    waiting = costs.of(row["round_trips"], received) / row["solve_iterations"]
    return own * (1 + repeated) + waiting


def print_table(bench: Bench, side: int, is_weak: bool, costs: Costs) -> None:
    names = ["multigrid", *(kernel.name for kernel in KERNELS)]
    print(f"\n| GPUs, {'weak' if is_weak else 'strong'} (a model) | " + " | ".join(names) + " |")
    print("|---" * (1 + len(names)) + "|")
    first: list[float] = []
    for split in SPLITS:
        part = (side, side) if is_weak else (side // split[0], side // split[1])
        times = [multigrid_ms(bench, part, split, costs)]
        times += [stencil_ms(bench, kernel, part, split, costs) for kernel in KERNELS]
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
    parser.add_argument("--tune", default="off")
    parser.add_argument("--launcher", help="times the exchange between ranks, not in one process")
    options = parser.parse_args()

    bench = (options.halocline, "bench", "--tune", options.tune)
    host = host_costs(bench, options.launcher, options.side)
    print(f"A round trip takes {host.round_trip:.4f} ms, and each MB {host.byte * 1e6:.4f} ms.")
    costs = Costs(host.round_trip + options.latency / 1e3, host.byte + 1e-6 / options.bandwidth)
    for is_weak in (False, True):
        print_table(bench, options.side, is_weak, costs)


if __name__ == "__main__":
    main()
