"""Draws docs/speed.svg from the tables of docs/performance.md: python3 benches/chart.py"""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy
from matplotlib.axes import Axes

DOCS = Path(__file__).parent.parent / "docs"
OURS, THEIRS = "#d95f02", ["#7570b3", "#1b9e77"]


def columns_under(heading: str) -> dict[str, list[str]]:
    """The first table after that heading, by the names of its columns."""
    section = (DOCS / "performance.md").read_text(encoding="utf-8").split(f"# {heading}\n")[1]
    table = next(it for it in section.split("\n\n") if it.lstrip().startswith("|"))
    names, _, *rows = (
        [it.strip() for it in row.split("|")[1:-1]] for row in table.strip().split("\n")
    )
    return {name: [row[at] for row in rows] for at, name in enumerate(names)}


def draw(axes: Axes, title: str, labels: list[str], times: dict[str, list[str]]) -> None:
    """A group of bars for each label. The first of `times` is ours."""
    height = 0.8 / len(times)
    for at, (name, cells) in enumerate(times.items()):
        bars = axes.barh(
            numpy.arange(len(labels)) + (at + 0.5) * height - 0.4,
            [float(cell.replace(",", "")) for cell in cells],
            height,
            color=[OURS, *THEIRS][at],
            label=name,
        )
        axes.bar_label(bars, cells, padding=2, fontsize=8)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(title=title, xscale="log", xlabel="ms on an H100, logarithmic")
    axes.margins(x=0.2)
    axes.invert_yaxis()
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=3, frameon=False)


def main() -> None:
    """Sets like beside like: multigrid beside multigrid, and each kernel beside its equal."""
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "halocline"})
    figure, (left, right) = plt.subplots(1, 2, figsize=(12, 5.5), layout="constrained")
    hypre = columns_under("Beside hypre")
    solvers = {name: hypre[name] for name in ("halocline", "hypre's PFMG", "hypre's BoomerAMG")}
    draw(left, "Multigrid: set-up and solve", hypre["Problem"], solvers)
    same = columns_under("Kernel beside kernel")
    labels = [f"{work}\n({peer})" for work, peer in zip(same["Work"], same["Peer"], strict=True)]
    draw(
        right,
        "Kernel beside kernel",
        labels,
        {"halocline": same["Ours"], "The peer": same["Theirs"]},
    )
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
