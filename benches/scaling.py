"""Models the time on 2 to 64 GPUs from what one GPU and one exchange measure.

Usage: scaling.py [--side CELLS] [--tune EFFORT] [--launcher "mpirun -n 2"] [HALOCLINE]

It prints a Markdown table. docs/performance.md explains the model.
"""

import argparse
import json
import shlex
import subprocess
from dataclasses import dataclass

SPLITS = [(1, 1), (1, 2), (2, 2), (2, 4), (4, 4), (4, 8), (8, 8)]
DEEP_HALO = 48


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
    # Two sums, with one layer of z and p beside the second.
    Kernel("cg", "double", 2, 2 * 8, 0),
    # A deep halo of x and d lasts as many steps as it has layers.
    Kernel("chebyshev", "double", 1 / DEEP_HALO, 2 * 8, DEEP_HALO),
    # Two layers of three variables before each of two substeps, and the least dt.
    Kernel("shallow-water", "single", 3, 2 * 2 * 3 * 4, 0),
]


def measure(command: list[str]) -> tuple[float, float]:
    """The milliseconds of one benchmark, and the bytes that it reads and writes."""
    output = subprocess.run([*command, "--json"], check=True, stdout=subprocess.PIPE).stdout
    row = json.loads(output)["rows"][0]
    return row["ms"], row["gb_s"] * row["ms"] * 1e6


def exchange_costs(bench: list[str], side: int) -> tuple[float, float]:
    """The milliseconds of a round trip, and of each byte that a device sends."""
    halo = [*bench, "halo", "--size", f"{side}x{2 * DEEP_HALO}", "--subdomains", "1x2"]
    (thin_ms, thin), (deep_ms, deep) = (
        measure([*halo, "--halo-depth", str(depth)]) for depth in (1, DEEP_HALO)
    )
    # Each of the two devices reads and writes its half.
    per_byte = max(deep_ms - thin_ms, 0.0) / ((deep - thin) / 4)
    return thin_ms - per_byte * thin / 4, per_byte


def modelled_ms(
    bench: list[str], kernel: Kernel, side: int, split: tuple[int, int], costs: tuple[float, float]
) -> float:
    """The time of the subdomain that has the most neighbours."""
    nx, ny = (side // parts for parts in split)
    across, up = (min(parts - 1, 2) for parts in split)
    size = f"{nx + across * kernel.repeated_layers}x{ny + up * kernel.repeated_layers}"
    alone, _ = measure([*bench, kernel.name, "--size", size, "--precision", kernel.precision])
    round_trip, per_byte = costs if across + up > 0 else (0.0, 0.0)
    sent = kernel.bytes_sent * (across * ny + up * nx)
    return alone + kernel.round_trips * round_trip + sent * per_byte


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halocline", nargs="?", default="halocline")
    parser.add_argument("--side", type=int, default=4000)
    parser.add_argument("--tune", default="quick")
    parser.add_argument("--launcher", help="times the exchange between ranks, not in one process")
    options = parser.parse_args()

    bench = [options.halocline, "bench", "--tune", options.tune]
    pair = [*shlex.split(options.launcher or ""), *bench, "--adapter", "0", "--adapter", "0"]
    costs = exchange_costs(pair, options.side)
    print(f"A round trip takes {costs[0]:.4f} ms, and each MB sent {costs[1] * 1e6:.4f} ms.\n")
    print("| GPUs (a model) | " + " | ".join(f"{kernel.name}, ms" for kernel in KERNELS) + " |")
    print("|---" * (1 + len(KERNELS)) + "|")
    for split in SPLITS:
        times = (modelled_ms(bench, kernel, options.side, split, costs) for kernel in KERNELS)
        cells = " | ".join(f"{ms:.4f}" for ms in times)
        print(f"| {split[0] * split[1]} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
