"""The kept solver, and its use within scipy's."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from reference import Reference, assert_close
from scipy import sparse
from scipy.sparse import linalg

import halocline
from halocline import Dirichlet, InputError, Robin

SHAPE = (19, 37)
COLD = {"x-low": Dirichlet(1.0), "x-high": Dirichlet(0.0)}


def test_a_time_loop_on_the_host_and_on_the_device(random):
    k, start = 1 + random.random(SHAPE), random.random(SHAPE)
    solver, reference = (
        halocline.Solver(k=k, shift=1, boundary=COLD),
        Reference(SHAPE, COLD, k=k, shift=1),
    )
    k[...] = np.nan
    expected, array, field = start, start.copy(), solver.grid.field(start)
    results, flows = [], []
    for _ in range(3):
        expected = reference.answer(expected)
        flows.append(reference.flow(expected, "x-high"))
        solver.solve(array, guess=array, out=array)
        results.append(solver.solve(field, guess=field, out=field))
    assert results[0].u is field
    assert_close([result.flow("x-high") for result in results], flows)
    assert_close(array, expected)
    assert_close(field, expected)
    assert solver.solve(expected, guess=reference.answer(expected)).iterations == 0


def test_an_update_keeps_what_it_does_not_name(random):
    keys, rhs = {"k": 1 + random.random(SHAPE), "shift": 0.5}, random.random(SHAPE)
    solver, boundary = halocline.Solver(**keys, boundary=COLD), dict(COLD)
    first = solver.solve(rhs)
    changes = [
        {"k": 1 + random.random(SHAPE)},
        {"boundary": {"y-high": Robin(2, random.random(37))}},
        {"face_kx": 1 + random.random((19, 38))},
        {"kx": 3.0, "held": rhs < 0.1},
        {"held_value": 4.0},
        {"held": None, "kx": None},
        {"shift": None},
    ]
    original = Reference(SHAPE, COLD, **keys)
    for change in changes:
        solver.update(**change)
        boundary.update(change.pop("boundary", {}))
        keys = {name: it for name, it in keys.items() if name != "face_kx" or "kx" not in change}
        keys = {name: it for name, it in (keys | change).items() if it is not None}
        assert_close(solver.solve(rhs).u, Reference(SHAPE, boundary, **keys).answer(rhs))
    assert_close(first.flux("x"), original.flux(first.u, "x"))


def test_a_failed_update_or_solve_changes_nothing(random):
    solver, rhs = halocline.Solver(SHAPE, boundary=COLD, solver="cg"), random.random(SHAPE)
    for bad in [
        {"k": 2, "shift": -1},
        {"k": 2, "vx": 1},
        {"k": 2, "boundary": {"y-low": "periodic"}},
    ]:
        with pytest.raises(InputError):
            solver.update(**bad)
    with pytest.raises(InputError, match="no argument `spacing`"):
        solver.update(spacing=2)
    field = solver.grid.field(rhs)
    with pytest.raises(InputError, match="must be finite"):
        solver.solve(rhs * np.inf, out=field)
    assert np.array_equal(field, rhs)
    assert_close(solver.solve(rhs).u, Reference(SHAPE, COLD).answer(rhs), 1e-6)
    solver.update(vx=0)
    assert_close(solver.solve(rhs).u, Reference(SHAPE, COLD).answer(rhs), 1e-6)


def test_fields_bring_their_grid(random):
    grid, k = halocline.Grid(SHAPE, spacing=[0.1, 0.3]), 1 + random.random((19, 38))
    faces = grid.faces("x").field(k)
    solver = halocline.Solver(face_kx=faces, boundary=COLD)
    faces.write(0)
    expected = Reference(SHAPE, COLD, face_kx=k, spacing=[0.1, 0.3]).answer(1.0)
    elsewhere = halocline.Grid(SHAPE, spacing=[0.1, 0.3], subdomains=[2, 1]).field(1)
    assert_close(solver.solve(elsewhere, out=elsewhere).u, expected)
    assert_close(halocline.solve(grid.field(1), face_kx=k, boundary=COLD).u, expected)
    assert_close(halocline.solve(1, face_kx=k, boundary=COLD, out=grid.field()).u, expected)
    with pytest.raises(InputError, match="another spacing"):
        solver.solve(halocline.Grid(SHAPE).field(1))
    with pytest.raises(InputError, match="`spacing` belongs to the Grid"):
        halocline.solve(grid.field(1), spacing=2)


@pytest.mark.parametrize("method", [linalg.cg, linalg.gmres, linalg.bicgstab])
def test_it_preconditions_scipy(random, method):
    k, held = 10 ** random.uniform(-1, 1, SHAPE), (random.random(SHAPE) < 0.05).ravel()
    boundary = {**COLD, "y-low": Robin(2, random.random(37))}
    free = sparse.diags(1.0 - held)
    # The solver knows nothing of this diagonal coupling.
    extra = sparse.diags([-0.2, 0.4, -0.2], [-38, 0, 38], (k.size, k.size))
    matrix = free @ (Reference(SHAPE, boundary, k=k).matrix + extra) @ free + sparse.diags(
        1.0 * held
    )
    solver = halocline.Solver(k=k, boundary=boundary, held=held.reshape(SHAPE), held_value=9)
    rhs, products = random.random(k.size), []
    counted = linalg.LinearOperator(matrix.shape, lambda x: products.append(1) or matrix @ x)
    x, status = method(counted, rhs, rtol=1e-11, M=solver.as_preconditioner())
    assert status == 0 and len(products) < 40
    assert_close(x, linalg.spsolve(matrix.tocsc(), rhs))


def test_it_preconditions_a_closed_box_with_walls(random):
    k = np.where(random.random(SHAPE) < 0.1, 0, 1.0)
    matrix = Reference(SHAPE, k=k).matrix
    inverse = halocline.Solver(k=k).as_preconditioner()
    residual = k.reshape(-1, 1) * random.random((k.size, 2))
    assert_close(inverse @ residual, np.linalg.pinv(matrix.toarray(), 1e-12) @ residual, 1e-5)


def test_threads_share_a_solver_and_the_device(random):
    solver, loads = halocline.Solver(SHAPE, boundary=COLD), random.random((6, *SHAPE))
    calls = [solver.solve, lambda rhs: halocline.solve(rhs, boundary=COLD)] * 3
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(lambda call, rhs: call(rhs), calls, loads))
    reference = Reference(SHAPE, COLD)
    assert_close([result.u for result in results], [reference.answer(rhs) for rhs in loads])


def test_double_fields_are_refused_where_host_arrays_would_underflow():
    doubles, singles = halocline.Grid((4, 5)), halocline.Grid((4, 5), precision="single")
    k, ends = np.ones((4, 5)), {"x-low": "dirichlet:1", "x-high": "dirichlet:0"}
    k[:, 2] = 1e-60
    with pytest.raises(InputError, match="`k` holds 1e-60"):
        halocline.solve(k=doubles.field(k), grid=singles, boundary=ends)
    with pytest.raises(InputError, match="`rhs`.*at most 1e-60"):
        halocline.solve(doubles.field(1e-60), grid=singles, boundary=ends)
    k[:, 2] = 0
    u = halocline.solve(k=doubles.field(k), grid=singles, boundary=ends).u
    np.testing.assert_allclose(u[:, [0, 1, 3, 4]], [[1, 1, 0, 0]] * 4, atol=1e-4)
