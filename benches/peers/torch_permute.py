"""Times PyTorch's permute, to run beside `halocline bench permute`.

    python3 benches/peers/torch_permute.py --size 512 512 512

Prints one JSON object for each permutation and size of element. Needs PyTorch and an NVIDIA GPU.
"""

import argparse
import json
import statistics
import sys

import torch

WARM_UP_CALLS = 3
TIMED_CALLS = 20
# PyTorch names the slowest axis first, so pencils along x are (z, y, x).
PERMUTATIONS = {"X to Y": (2, 0, 1), "X to Z": (1, 2, 0)}
TYPES = {4: torch.float32, 8: torch.float64, 16: torch.complex128}


def time_permute(size: list[int], name: str, element_bytes: int) -> dict[str, object]:
    """The median time of a copy into a contiguous array, and whether the answer is right."""
    source = torch.rand(size[::-1], dtype=TYPES[element_bytes], device="cuda")
    view = source.permute(PERMUTATIONS[name])
    turned = torch.empty(view.shape, dtype=source.dtype, device="cuda")

    times = []
    for _ in range(WARM_UP_CALLS + TIMED_CALLS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        turned.copy_(view)
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))

    ms = statistics.median(times[WARM_UP_CALLS:])
    expected = source.cpu().numpy().transpose(PERMUTATIONS[name])
    return {
        "peer": f"PyTorch {torch.__version__}",
        "device": torch.cuda.get_device_name(),
        "permutation": name,
        "size": "x".join(map(str, size)),
        "element_bytes": element_bytes,
        "ms": ms,
        "gb_s": 2 * source.numel() * element_bytes / ms / 1e6,
        "verified": bool((turned.cpu().numpy() == expected).all()),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description="Times PyTorch's cyclic permutations.")
    parser.add_argument("--size", type=int, nargs=3, default=[512] * 3, help="x first")
    parser.add_argument("--element-bytes", type=int, nargs="+", choices=TYPES, default=[4, 8])
    options = parser.parse_args()
    rows = [
        time_permute(options.size, name, element_bytes)
        for element_bytes in options.element_bytes
        for name in PERMUTATIONS
    ]
    for row in rows:
        print(json.dumps(row))
    return 0 if all(row["verified"] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
