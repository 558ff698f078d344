"""A torch circles over a plate with a copper strip: python time_loop.py [PICTURE.png]"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import halocline

n, dt, steps = 128, 0.02, 50
grid = halocline.Grid((n, n), spacing=1 / n)
k = np.full((n, n), 0.01)
k[abs(grid.centres("y") - 0.5) < 0.04, :] = 1.0

solver = halocline.Solver(grid, k=k, shift=1 / dt, boundary={"x": halocline.Dirichlet(0.0)})
load = halocline.Kernel(
    grid,
    """fn update() -> Real {
        let away = position.xy - vec2(params.x, params.y);
        return u(0, 0) / params.dt + 100.0 * exp(-400.0 * dot(away, away));
    }""",
    inputs={"u": "neumann"},
    parameters={"dt": dt, "x": 0.0, "y": 0.0},
)

u, b, losses = grid.field(), grid.field(), []
for step in range(steps):  # No array leaves the device.
    angle = 1.75 * np.pi * step / steps
    load.set_parameters(x=0.5 + 0.3 * np.sin(angle), y=0.5 + 0.3 * np.cos(angle))
    load(u, out=b)
    losses.append(solver.solve(b, guess=u, out=u, max_error=1e-6).flow("x"))

print(f"The plate holds {u.integral():.6f}, and has lost {dt * sum(losses):.6f}.")
figure, (plate, curve) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
figure.colorbar(plate.imshow(u.read(), origin="lower", extent=(0, 1, 0, 1), cmap="inferno"))
plate.set(title="Temperature", xlabel="x", ylabel="y")
curve.plot(dt * np.arange(1, steps + 1), losses)
curve.set(title="Heat lost through the cold sides", xlabel="Time")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "time_loop.png", dpi=90)
