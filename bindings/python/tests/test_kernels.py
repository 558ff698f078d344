"""Users' WGSL."""

import numpy as np
import pytest
from reference import assert_close

import halocline
from halocline import InputError

SLOPES = """fn update() -> Outputs {
    return Outputs(params.a * (p(0, 0) - p(-1, 0)) / spacing.x, p(0, 2) + p(0, -1));
}"""
HEAT = """
fn update() -> State { return u(0) + dt * params.rate * k(0) * (u(-1) - 2.0 * u(0) + u(1)); }
fn dt_limit(q: State) -> Real { return 0.125 / params.rate; }"""


def test_a_kernel_reads_its_sides_and_writes_faces(random):
    grid, p = halocline.Grid((4, 6), spacing=[0.5, 1]), random.random((4, 6))
    sides = {"x-low": "dirichlet:2", "x-high": "ghost:3", "y": halocline.Periodic()}
    kernel = halocline.Kernel(
        grid,
        SLOPES,
        {"p": sides},
        ["slope", "pair"],
        parameters={"a": 1},
        grids={"slope": grid.faces("x")},
        reach=2,
    )
    kernel.set_parameters(a=10)
    field = grid.field(p)
    slope, _ = kernel(field, out=(grid.faces("x").field(), field))
    padded = np.hstack([4 - p[:, :1], p, np.full((4, 1), 3)])
    assert_close(slope, 20 * np.diff(padded), 1e-14)
    assert_close(field, np.roll(p, -2, 0) + np.roll(p, 1, 0), 1e-14)
    with pytest.raises(InputError, match="1 inputs and 2 outputs"):
        kernel()
    assert np.array_equal(kernel(p=p)[0], slope)
    with pytest.raises(InputError, match="parameter"):
        kernel.set_parameters(b=1)


def test_a_read_beyond_the_reach_is_an_error_in_any_run():
    grid = halocline.Grid(5)
    gather = halocline.Kernel(
        grid, "fn update() -> Real { return u(i32(u(0))); }", {"u": "neumann"}
    )
    assert gather([1, -1, 0, 1, 1]).read().tolist() == [-1, 1, 0, 1, 1]
    with pytest.raises(InputError, match="beyond the kernel's reach"):
        gather([3, 0, 0, 0, 0])


def test_faults_in_the_text_and_the_sides_are_named():
    grid = halocline.Grid(5)
    with pytest.raises(InputError, match="line 2 of the WGSL"):
        halocline.Kernel(grid, "fn update() -> Real {\n return v(0); }")
    with pytest.raises(InputError, match="`neumann:1` is none of"):
        halocline.Kernel(grid, "", {"u": "neumann:1"})


def test_a_stencil_steps_as_numpy_does(random):
    grid, u, k = halocline.Grid(23), random.random(23), random.random(23)
    heat = halocline.Stencil(
        grid,
        HEAT,
        {"u": "periodic"},
        coefficients=["k"],
        parameters={"rate": 1},
        safety=1,
        non_negative="u",
    )
    heat.write("u", u)
    heat.write("k", grid.field(k))
    heat.set_parameters(rate=0.5)
    heat.run(70, dt=0.5)
    heat.run_until(40.1)
    for dt in [0.5] * 70 + [0.25] * 20 + [0.1]:
        u = u + dt * 0.5 * k * (np.roll(u, 1) - 2 * u + np.roll(u, -1))
    assert (heat.time, heat.steps) == (40.1, 91)
    assert_close(heat.read("u"), u, 1e-13)
    assert_close(heat.read("u", grid.field()), u, 1e-13)

    heat.write("u", -1)
    with pytest.raises(halocline.SolveError, match="`u` is -1"):
        heat.run(1)
