"""Arrays as people hold them."""

import copy
from collections import deque

import numpy as np
import pytest
import xarray
from reference import Reference, assert_close

import halocline
from halocline import Dirichlet, InputError

SHAPE = (19, 37)
COLD = {"x-low": Dirichlet(1.0), "x-high": Dirichlet(0.0)}
WHOLE = np.arange(19 * 37).reshape(SHAPE) % 11 + 1


def unaligned(values):
    array = np.ndarray(values.shape, np.float64, bytearray(8 * values.size + 1), offset=1)
    array[...] = values
    return array


def read_only(values):
    array = values.astype(float)
    array.flags.writeable = False
    return array


FORMS = {
    **{it: lambda values, it=it: values.astype(it) for it in "b B h I q e f g >f8 >f4 >i2".split()},
    "fortran": lambda values: np.asfortranarray(values, float),
    "reversed": lambda values: values[::-1, ::-1].astype(float)[::-1, ::-1],
    "strided": lambda values: np.repeat(values.astype(float), 3, 1)[:, ::3],
    "member": lambda values: np.rec.fromarrays([values.astype("b"), values.astype(float)]).f1,
    "unaligned": unaligned,
    "read-only": read_only,
    "list": lambda values: values.tolist(),
    "rows": tuple,
    "unmasked": lambda values: np.ma.array(values, mask=False),
    "xarray": xarray.DataArray,
    "buffer": lambda values: memoryview(values.astype(float)),
}


@pytest.fixture(scope="module")
def expected():
    return Reference(SHAPE, COLD, k=WHOLE).answer(WHOLE)


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_same_answer(form, expected):
    values = FORMS[form](WHOLE)
    assert_close(halocline.solve(values, k=values, guess=values, boundary=COLD).u, expected)


def test_bools_broadcasts_and_files(tmp_path, expected):
    np.save(tmp_path / "k.npy", np.asfortranarray(WHOLE, ">f4"))
    mapped = np.load(tmp_path / "k.npy", mmap_mode="r")
    assert_close(halocline.solve(mapped, k=mapped, boundary=COLD).u, expected)

    rhs, k = WHOLE > 5, np.broadcast_to(np.arange(1.0, 38), SHAPE)
    assert_close(
        halocline.solve(rhs, k=k, boundary=COLD).u, Reference(SHAPE, COLD, k=k).answer(rhs)
    )


def test_integers_keep_their_digits():
    field = halocline.Grid(2).field(np.array([2**24 + 1, -(2**31) + 1], np.int32))
    assert field.read().tolist() == [2**24 + 1, -(2**31) + 1]


@pytest.mark.parametrize("form", ["f", "g", ">f8", "fortran", "strided", "unaligned", "member"])
def test_any_array_of_floats_takes_the_answer(form, expected):
    out = FORMS[form](WHOLE)
    assert halocline.solve(out, k=WHOLE, boundary=COLD, out=out).u is out
    assert_close(out, expected, 1e-7)


MASKED = np.ma.masked_equal(WHOLE, 3)


class OnDisk:
    """As a netCDF variable, which is no array until it is read."""

    def __array__(self, dtype=None, copy=None):
        return MASKED


@pytest.mark.parametrize(
    "values",
    [MASKED, deque(MASKED), [list(MASKED)] * 2, [1.0, np.ma.masked], OnDisk(), [OnDisk()] * 2],
)
def test_masked_entries_are_refused(values):
    with pytest.raises(InputError, match="`k` has masked entries"):
        halocline.solve(k=values, boundary=COLD)


@pytest.mark.parametrize("values", [WHOLE + 0j, "1.5", [[1, 2], [3]], {"a": 1}, [1, None]])
def test_what_is_not_real_is_refused(values):
    with pytest.raises(InputError, match="`rhs`"):
        halocline.solve(values, boundary=COLD)


def test_named_dimensions_must_keep_their_order():
    square = xarray.DataArray(np.ones((4, 4)), dims=("y", "x"))
    with pytest.raises(InputError, match="has the dimensions"):
        halocline.solve(square, k=square.T, boundary=COLD)
    with pytest.raises(InputError, match="`rhs` has the dimensions"):
        halocline.Solver(k=square, boundary=COLD).solve(square.T)


def test_fields_go_up_and_down(random):
    grid = halocline.Grid((3, 2, 5), dx=[1, 2, 3, 4, 5], spacing=2)
    values = random.random(grid.shape)
    field, other = grid.field(values), halocline.Grid((3, 2, 5), precision="single").field(1)
    assert np.array_equal(field, values) and np.asarray(field, "f").dtype == np.float32
    assert field.extrema() == (values.min(), values.max())
    assert field.integral() == pytest.approx(4 * (values * [1, 2, 3, 4, 5]).sum())
    assert grid.centres("x").tolist() == [0.5, 2, 4.5, 8, 12.5]
    assert (grid.faces("y").shape, grid.surface().shape) == ((3, 3, 5), (2, 5))

    other.write(field)
    field.write(field)
    assert np.array_equal(other, values.astype("f")) and np.array_equal(field, values)
    with pytest.raises(InputError, match=r"expected one number, or \(3, 2, 5\)"):
        field.write(values.T)
    with pytest.raises(InputError, match="plain numpy array"):
        field.read(np.ma.array(values))
    with pytest.raises(TypeError, match="copied"):
        copy.copy(field)
    halocline.release_cache()
    assert np.array_equal(field, values)
