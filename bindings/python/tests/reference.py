"""The general problem as a sparse matrix, by the formulas of docs/problems.md and advection.md."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse import linalg

from halocline import Dirichlet, Neumann, Periodic, Robin

ROOT = Path(__file__).parents[3]


def assert_close(got, expected, tolerance=1e-8):
    got = np.asarray(got)
    assert got.shape == np.shape(expected)
    assert np.abs(got - expected).max() <= tolerance * np.abs(expected).max()


def blocks_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def run_python(*arguments, status=0, cwd=None):
    environment = {**os.environ, "MPLBACKEND": "agg", "PYTHONUTF8": "1"}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        cwd=cwd,
        env=environment,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


class Reference:
    """`boundary` has typed conditions under the names of single sides."""

    def __init__(self, shape, boundary=None, advection="exponential", **keys):
        self.shape, self.keys, self.advection = shape, keys, advection
        self.boundary, self.size = boundary or {}, int(np.prod(shape))
        self.names = "xyz"[: len(shape)]
        shift = np.broadcast_to(keys.get("shift", 0.0), shape).ravel()
        self.matrix, self.load = sparse.diags(shift.astype(float)).tocsr(), np.zeros(self.size)
        self.faces = {name: self._faces(name) for name in self.names}
        for name, (matrix, constant, cells) in self.faces.items():
            at, width = self._axis(name), self._widths(name).ravel()
            numbers = np.arange(len(constant)).reshape(cells)
            low, high = (np.delete(numbers, end, at).ravel() for end in (-1, 0))
            self.matrix = self.matrix + sparse.diags(1 / width) @ (matrix[high] - matrix[low])
            self.load -= (constant[high] - constant[low]) / width

    def _axis(self, name):
        return len(self.shape) - 1 - self.names.index(name)

    def _widths(self, name):
        at, spacing = self._axis(name), self.keys.get("spacing", 1.0)
        each = np.broadcast_to(spacing, len(self.shape))[self.names.index(name)]
        along = np.broadcast_to(self.keys.get(f"d{name}", each), self.shape[at])
        lengths = [-1 if axis == at else 1 for axis in range(len(self.shape))]
        return np.broadcast_to(along.reshape(lengths), self.shape)

    def _weight(self, g, v):
        if self.advection == "exponential" and v != 0 and g > 0:
            return v / np.expm1(v / g)
        return g + max(-v, 0)

    def _faces(self, name):
        """The flux along the axis through each face is `matrix @ u + constant`."""
        at, keys, h = self._axis(name), self.keys, self._widths(name)
        cells = self.shape[at]
        shape = tuple(n + (axis == at) for axis, n in enumerate(self.shape))
        k = np.broadcast_to(keys.get(f"k{name}", keys.get("k", 1.0)), self.shape).astype(float)
        velocity = np.broadcast_to(keys.get(f"v{name}", 0.0), shape)
        matrix = sparse.lil_matrix((int(np.prod(shape)), self.size))
        constant = np.zeros(matrix.shape[0])
        for row, face in enumerate(np.ndindex(shape)):
            near = [(*face[:at], i % cells, *face[at + 1 :]) for i in (face[at] - 1, face[at])]
            left, right = (np.ravel_multi_index(cell, self.shape) for cell in near)
            own = [keys[f"face_k{name}"][face] if f"face_k{name}" in keys else k[c] for c in near]
            halves = [h[c] / 2 / it if it else np.inf for c, it in zip(near, own, strict=True)]
            end = {0: "low", cells: "high"}.get(face[at])
            side, v = self.boundary.get(f"{name}-{end}", Neumann()), velocity[face]
            if end is None or isinstance(side, Periodic):
                w = self._weight(1 / sum(halves), v)
                matrix[row, left] += w + v
                matrix[row, right] -= w
                continue
            sign, cell, half = (1, left, halves[0]) if end == "high" else (-1, right, halves[1])
            place, rest = face[:at] + face[at + 1 :], self.shape[:at] + self.shape[at + 1 :]
            values = [np.broadcast_to(it, rest)[place] for it in vars(side).values()]
            if isinstance(side, Dirichlet):
                w = self._weight(1 / half, sign * v)
                source = w * values[0]
            elif isinstance(side, Robin):
                w = 1 / (half + 1 / values[0])
                source = w * values[1]
            else:
                w, source = 0, values[0] * np.isfinite(half)
            matrix[row, cell], constant[row] = sign * w + v, -sign * source
        return matrix.tocsr(), constant, shape

    def answer(self, rhs=0.0):
        held = np.broadcast_to(self.keys.get("held", False), self.shape).ravel().astype(bool)
        values = np.broadcast_to(self.keys.get("held_value", 0.0), self.shape).ravel()
        load = np.where(held, values, np.broadcast_to(rhs, self.shape).ravel() + self.load)
        matrix = sparse.diags(1.0 - held) @ self.matrix + sparse.diags(1.0 * held)
        return linalg.spsolve(matrix.tocsc(), load).reshape(self.shape)

    def flux(self, u, name):
        matrix, constant, shape = self.faces[name]
        return -(matrix @ np.ravel(u) + constant).reshape(shape)

    def flow(self, u, side):
        name, end = side.split("-")
        volumes = np.prod([self._widths(it) for it in self.names], axis=0)
        at, index = self._axis(name), -1 if end == "high" else 0
        areas = np.take(volumes / self._widths(name), index, at)
        return (np.take(self.flux(u, name), index, at) * areas).sum() * (-1 if index else 1)
