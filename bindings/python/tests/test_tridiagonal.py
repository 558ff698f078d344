"""Batches of tridiagonal systems."""

import numpy as np
import pytest
from reference import assert_close

from halocline import InputError, SolveError, solve_tridiagonal


def dense(lower, diagonal, upper):
    return np.diag(lower[1:], -1) + np.diag(diagonal) + np.diag(upper[:-1], 1)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_systems_along_any_axis(random, axis):
    lower, diagonal, upper, rhs = random.random((4, 7, 7, 7)) + np.reshape(
        [0, 3, 0, 0], (4, 1, 1, 1)
    )
    rows = [np.moveaxis(it, axis, -1).reshape(49, 7) for it in (lower, diagonal, upper, rhs)]
    expected = [np.linalg.solve(dense(*bands), b) for *bands, b in zip(*rows, strict=True)]
    x = solve_tridiagonal(lower, diagonal, upper, rhs, axis=axis)
    assert_close(np.moveaxis(x, axis, -1).reshape(49, 7), expected, 1e-13)

    one = [it[0] for it in rows[:3]]
    expected = np.linalg.solve(dense(*one), rows[3].T).T
    assert solve_tridiagonal(one[0][1:], one[1], one[2][:-1], rhs, axis=axis, out=rhs) is rhs
    assert_close(np.moveaxis(rhs, axis, -1).reshape(49, 7), expected, 1e-13)


def test_floats_stay_floats(random):
    rhs = random.random(7, np.float32)
    x = solve_tridiagonal(-1.0, 3, -1, rhs)
    assert x.dtype == np.float32
    assert_close(x, np.linalg.solve(dense(*np.outer([-1, 3, -1], np.ones(7))), rhs), 1e-6)
    expected = np.linalg.solve(dense(*np.outer([-1, 2.000001, -1], np.ones(7))), rhs)
    assert_close(solve_tridiagonal(-1, 2.000001, -1, rhs, precision="double"), expected, 1e-13)


def test_closed_columns_and_bad_input(random):
    diagonal, rhs = np.array([1, 2, 2, 2, 2, 2, 1]), random.random((2, 7))
    kept = rhs.copy()
    with pytest.raises(SolveError, match="column 0 .* level 6.*zero_mean=True"):
        solve_tridiagonal(-1, diagonal, -1, rhs, out=rhs)
    assert np.array_equal(rhs, kept)
    expected = rhs @ np.linalg.pinv(dense(-np.ones(7), diagonal, -np.ones(7)))
    assert_close(solve_tridiagonal(-1, diagonal, -1, rhs, zero_mean=True), expected, 1e-12)

    for arguments, message in [
        ((1, [4, 4], 1, rhs), r"`diagonal` has shape \(2,\)"),
        ((1, 4, 1, 1.0), "`axis`"),
        ((1, 4, 1, np.ones((2, 1025))), "2 to 1,024 levels"),
        ((1, 4, 1, rhs * [[1], [np.nan]]), r"rhs\[1, 0\] is nan"),
    ]:
        with pytest.raises(InputError, match=message):
            solve_tridiagonal(*arguments)
    assert solve_tridiagonal(1, 4, 1, np.ones((0, 7))).shape == (0, 7)
