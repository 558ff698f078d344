"""Compares the default, `quick` and `full` variants of the benchmark kernels.

Usage: tuning.py [--job "permute --element-bytes 4"]... [HALOCLINE]

It prints a Markdown table. All three times are from the `full` run, so that they share a clock.
"""

import argparse
import json
import os
import shlex
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass

COLUMN_KERNELS = "coefficients acoustic tridiagonal"
JOBS = [
    "cg chebyshev multigrid",
    "chebyshev --subdomains 2x2",
    "chebyshev --precision single",
    f"{COLUMN_KERNELS} --precision single",
    f"{COLUMN_KERNELS} --precision double",
    "shallow-water --precision single",
    "permute --element-bytes 4",
    "permute --element-bytes 8",
    "permute --element-bytes 16 --size 512x512x256",
]


@dataclass(frozen=True)
class Tuning:
    """One kernel's choice, and the milliseconds of the timed variants in the model's order."""

    problem: tuple[str, str, str]
    chosen: str
    times: dict[str, float]


def tune(halocline: str, job: str, effort: str) -> list[Tuning]:
    """Runs `halocline tune`, and leaves the user's stored choices alone."""
    command = [halocline, "tune", *shlex.split(job), "--tune", effort, "--json"]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"HALOCLINE_CACHE_DIR": cache}
        output = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=environment).stdout
    return [
        Tuning(
            (tuning["kernel"], tuning["size"], tuning["precision"]),
            tuning["chosen"],
            {it["variant"]: it["ms"] for it in tuning["candidates"] if it["ms"] is not None},
        )
        for tuning in json.loads(output)["tunings"]
    ]


def print_rows(halocline: str, job: str) -> None:
    quick_choices: dict[tuple[str, str, str], list[str]] = defaultdict(list)
    for tuning in tune(halocline, job, "quick"):
        quick_choices[tuning.problem].append(tuning.chosen)
    for tuning in tune(halocline, job, "full"):
        default, choices = next(iter(tuning.times)), quick_choices[tuning.problem]
        # What only `full` times, such as a plan of pencils, keeps its default at `quick`.
        quick = choices.pop(0) if choices else default
        times = [tuning.times[variant] for variant in (default, quick, tuning.chosen)]
        cells = [*tuning.problem, *(f"{ms:.4f}" for ms in times), f"{times[1] / times[2]:.3f}"]
        print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("halocline", nargs="?", default="halocline")
    parser.add_argument("--job", action="append", help="arguments for `halocline tune`")
    options = parser.parse_args()

    print("| Kernel | Size | Precision | Default, ms | `quick` | `full` | `quick` / `full` |")
    print("|---" * 7 + "|")
    for job in options.job or JOBS:
        print_rows(options.halocline, job)


if __name__ == "__main__":
    main()
