"""`solve` against scipy, and what it refuses."""

import json
import pickle

import numpy as np
import pytest
from reference import Reference, assert_close, run_python

import halocline
from halocline import Dirichlet, InputError, Neumann, Periodic, Robin

SHAPE = (19, 37)
COLD = {"x-low": Dirichlet(1.0), "x-high": Dirichlet(0.0)}


def assert_solved(shape, rhs, boundary, tolerance=1e-8, options=None, **keys):
    result = halocline.solve(rhs, boundary=boundary, **keys, **(options or {}))
    reference = Reference(shape, boundary, **keys)
    assert_close(result.u, reference.answer(rhs), tolerance)
    for name in reference.names:
        assert_close(result.flux(name), reference.flux(result.u, name), tolerance)
    sides = [f"{name}-{end}" for name in reference.names for end in ("low", "high")]
    assert_close([*map(result.flow, sides)], [reference.flow(result.u, it) for it in sides], 1e-5)
    return result


def test_rough_material_with_arrays_on_its_sides(random):
    boundary = {
        "x-low": Dirichlet(random.random(19)),
        "x-high": Neumann(random.random(19)),
        "y-low": Robin(random.random(37), 3.0),
        "y-high": Robin(2.0, random.random(37)),
    }
    k = 10 ** random.uniform(-4, 4, SHAPE)
    result = assert_solved(SHAPE, random.random(SHAPE), boundary, k=k, spacing=[0.5, 2.0])
    assert (result.solver, result.cycle, result.u.dtype) == ("multigrid", "algebraic", np.float64)
    assert 0 < result.iterations < 60 and result.error_estimate < 1e-8
    assert result.flow("all") == pytest.approx(result.flow("x") + result.flow("y"))


def test_every_key_at_once_in_three_dimensions(random):
    shape = (5, 6, 7)
    held = random.random(shape) < 0.1
    keys = {
        "kx": 1 + random.random(shape),
        "face_ky": 1 + random.random((5, 7, 7)),
        "k": 0.3,
        "dz": 0.5 + random.random(5),
        "dx": 0.7,
        "shift": random.random(shape),
        "held": held,
        "held_value": np.where(held, random.random(shape), np.nan),
        "vx": 0.4,
        "vz": random.uniform(-1, 1, (6, 6, 7)),
    }
    boundary = {
        "x-low": Periodic(),
        "x-high": Periodic(),
        "y-low": Dirichlet(random.random((5, 7))),
        "z-low": Dirichlet(random.random((6, 1))),
        "z-high": Dirichlet(2.0),
    }
    result = assert_solved(shape, 1.5, boundary, advection="upwind", **keys)
    volumes = 0.7 * keys["dz"][:, None, None] * ~held
    made = ((1.5 - keys["shift"] * result.u) * volumes).sum()
    assert result.flow("all") + result.flow("held") == pytest.approx(made)


@pytest.mark.parametrize(
    ("options", "tolerance"),
    [
        ({"precision": "single", "solver": "cg"}, 1e-3),
        ({"precision": "emulated", "solver": "CG", "tune": "off"}, 1e-6),
        ({"adapter": [0, 0], "subdomains": "1x2", "solver": "cg", "threads": 1}, 1e-6),
    ],
)
def test_options_by_their_names_on_the_command_line(random, options, tolerance):
    k = 1 + random.random(SHAPE)
    result = assert_solved(SHAPE, 0.0, COLD, tolerance, options, k=k)
    assert result.solver == "cg"
    assert result.u.dtype == (np.float32 if tolerance == 1e-3 else np.float64)


def test_the_command_gives_the_same_answer(random, tmp_path):
    problem = {"rhs": random.random(SHAPE), "k": 1 + random.random(SHAPE), "spacing": [0.1, 0.2]}
    np.savez(tmp_path / "p.npz", **problem)
    words = "solve p.npz --boundary all=dirichlet:2 --boundary y-low=robin:3:4 --save u.npy --json"
    told = json.loads(run_python("-m", "halocline", *words.split(), cwd=tmp_path).stdout)
    with np.load(tmp_path / "p.npz") as file:
        result = halocline.solve(**file, boundary={"all": "dirichlet:2", " Y-low": "Robin: 3:4"})
    assert np.array_equal(result.u, np.load(tmp_path / "u.npy"))
    assert [[result.iterations], result.flow("y-low")] == [
        told["iterations"],
        told["flow"]["y-low"],
    ]
    assert "--boundary" in run_python("-m", "halocline", "solve", "--help").stdout
    assert (
        "missing.npz"
        in run_python("-m", "halocline", "solve", "missing.npz", "--save", "u.npy", status=2).stderr
    )


def test_a_closed_box_must_balance(random):
    rhs = random.random(SHAPE)
    with pytest.raises(InputError, match="does not balance.*`imbalance='drop'`"):
        halocline.solve(rhs)
    result = halocline.solve(rhs, imbalance="drop")
    matrix = Reference(SHAPE).matrix.toarray()
    assert_close(result.u.ravel(), np.linalg.lstsq(matrix, rhs.ravel() - rhs.mean(), 1e-12)[0])
    assert result.dropped_mean == pytest.approx(rhs.mean())

    rounded = (rhs - rhs.mean() + 1e-6).astype(np.float32)
    solver = halocline.Solver(SHAPE)
    for solve in (halocline.solve, solver.solve):
        assert_close(solve(rounded).u, result.u, 1e-5)
        with pytest.raises(InputError, match="does not balance"):
            solve(rounded.astype(float))


def test_a_failed_solve_carries_its_report(random):
    out = np.full(SHAPE, 7.0)
    with pytest.raises(halocline.SolveError, match="iteration limit") as caught:
        halocline.solve(random.random(SHAPE), boundary=COLD, max_iterations=1, out=out)
    report = pickle.loads(pickle.dumps(caught.value)).report
    assert report.iterations == 1 and 0 < report.residual < report.initial_residual
    assert (out == 7).all()


def with_one(value, shape=SHAPE):
    array = np.ones(shape)
    array[3, 5] = value
    return array


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rhs": 1.0}, "no array gives the grid's shape"),
        ({"rhs": None}, "no array gives the grid's shape"),
        ({"rhs": np.ones((2, 2, 2, 2))}, r"`rhs` has shape \(2, 2, 2, 2\)"),
        ({"rhs": np.ones((0, 3))}, "with cells"),
        ({"k": np.ones(SHAPE[::-1])}, r"`k` has shape \(37, 19\).* \(19, 37\) to match `rhs`"),
        ({"k": np.ones(37)}, r"`k` has shape \(37,\)"),
        ({"vx": np.ones(SHAPE)}, "one more than the cells along x"),
        ({"kz": 1}, "only 2 axes"),
        ({"kx": 1, "face_kx": 1}, "keep one of them"),
        ({"k": with_one(-1)}, r"conductivity in cell \(5, 3\) is -1.*x is the first index"),
        ({"k": with_one(1e-60), "precision": "single"}, "`k` holds 1e-60"),
        ({"rhs": with_one(np.nan)}, r"rhs\[3, 5\] is nan"),
        ({"guess": with_one(np.inf)}, r"guess\[3, 5\] is inf"),
        ({"dx": [1, 2]}, r"`dx` has shape \(2,\)"),
        ({"spacing": [1, 0]}, "expected positive numbers"),
        ({"tolerence": 1e-3}, "did you mean `tolerance`"),
        ({"tolerance": -1}, "not negative"),
        ({"tolerance": 1e-3, "max_error": 1e-3}, "keep one of them"),
        ({"max_iterations": 2.5}, "whole number"),
        ({"precision": np.float32}, "one of double"),
        ({"solver": "gmres"}, "one of auto, multigrid"),
        ({"solver": "cg", "vx": 1}, "symmetric"),
        ({"adapter": "no such card"}, "no adapter matches"),
        ({"subdomains": "two"}, "such as '4x2'"),
        ({"choices": "no such file"}, "cannot read `choices`"),
        ({"boundary": {"left": "dirichlet"}}, "the side `left`"),
        ({"boundary": {"z": "dirichlet"}}, "only 2 axes"),
        ({"boundary": {"x": 1.0}}, "such as 'dirichlet:1'"),
        ({"boundary": {"x-low": "periodic"}}, "both ends"),
        ({"boundary": {"x-low": Dirichlet(np.ones(37))}}, r"expected \(19,\)"),
        ({"boundary": {"x-low": Dirichlet(np.nan)}}, "x-low must be finite"),
        ({"out": np.ones(SHAPE, int)}, "expected floats"),
        ({"out": np.broadcast_to(1.0, SHAPE)}, "read-only"),
        ({"rhs": 1.0, "grid": (10**6,) * 3}, "but the limit is"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(InputError, match=message):
        halocline.solve(**{"rhs": np.ones(SHAPE), "boundary": COLD, **arguments})


def test_an_axis_goes_by_its_name():
    result = halocline.solve(grid=SHAPE, boundary=COLD)
    assert_close(result.flux("X"), np.full((19, 38), -1 / 37))
    copied = pickle.loads(pickle.dumps(result))
    assert np.array_equal(copied.u, result.u) and copied.iterations == result.iterations
    with pytest.raises(InputError, match="before it is copied"):
        copied.flow("x")
    for axis in (0, "z", "t"):
        with pytest.raises(InputError, match="axis"):
            result.flux(axis)
    with pytest.warns(UserWarning, match="without `held`"):
        halocline.solve(grid=SHAPE, boundary=COLD, held_value=1)
