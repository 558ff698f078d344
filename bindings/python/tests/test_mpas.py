"""MPAS's kernels, on a restart file of our own making and on the reference columns."""

import os
from pathlib import Path

import numpy as np
import pytest
import xarray
from reference import ROOT, assert_close, blocks_of

from halocline import InputError, mpas

CELLS, LEVELS = 9, 6
LAYERS, INTERFACES = ("nCells", "nVertLevels"), ("nCells", "nVertLevelsP1")
NAMELIST = {
    "config_dt": 72.0,
    "config_split_dynamics_transport": "YES",
    "config_dynamics_split_steps": 3,
    "config_number_of_sub_steps": 2,
    "config_epssm": 0.25,
}


@pytest.fixture
def restart(random, tmp_path):
    def about(value, *shape):
        return (value * random.uniform(0.9, 1.1, shape)).astype(np.float32)

    air = {"exner": 0.9, "exner_base": 0.9, "theta_m": 300, "rho_base": 1, "rtheta_base": 300}
    air |= {"rtheta_p": 2, "rho_zz": 1, "qv": 0.02, "qc": 0.004, "qs": 0.001}
    variables = {name: (("Time", *LAYERS), about(it, 1, CELLS, LEVELS)) for name, it in air.items()}
    for name in ("w", "rw"):
        variables[name] = (("Time", *INTERFACES), about(0.1, 1, CELLS, LEVELS + 1))
    for name, value in {"zz": 1, "dss": 0.01}.items():
        variables[name] = (LAYERS, about(value, CELLS, LEVELS))
    for name, value in {"rdzw": 1e-3, "rdzu": 1e-3, "fzm": 0.5, "fzp": 0.5}.items():
        variables[name] = (LAYERS[1:], about(value, LEVELS))
    xarray.Dataset(variables, attrs=NAMELIST).to_netcdf(tmp_path / "restart.nc", engine="scipy")
    with xarray.open_dataset(tmp_path / "restart.nc") as dataset:
        yield dataset


@pytest.fixture
def forcing(random):
    tendencies = {name: random.random((CELLS, LEVELS)) / 1e3 for name in ("tend_rho", "tend_rt")}
    return {**tendencies, "tend_rw": random.random((CELLS, LEVELS + 1))}


def by_the_formulas(restart, dts, epssm):
    """Those of docs/columns.md that need no recurrence."""
    it = {name: np.squeeze(values.to_numpy()).astype(float) for name, values in restart.items()}
    tau, qtot = dts * (1 + epssm) / 2, it["qv"] + it["qc"] + it["qs"]

    def between(name):
        return it["fzm"][1:] * it[name][:, 1:] + it["fzp"][1:] * it[name][:, :-1]

    cqw = 1 / (1 + (qtot[:, 1:] + qtot[:, :-1]) / 2)
    weight = 2 * (1 + qtot) * (it["rtheta_base"] + it["rtheta_p"]) * it["exner_base"]
    cofwz = tau * 0.4 * 1004.5 * it["rdzu"][1:] * cqw * between("zz") * between("exner")
    return {
        "cofrz": tau * it["rdzw"],
        "cofwt": tau * 0.4 * 9.80616 * it["zz"] * it["rho_base"] * it["exner"] / weight,
        "cofwr": np.pad(tau * 9.80616 * between("zz") / 2, [(0, 0), (1, 0)]),
        "cofwz": np.pad(cofwz, [(0, 0), (1, 0)]),
        "coftz": np.pad(tau * between("theta_m"), [(0, 0), (1, 1)]),
    }


def test_a_restart_file_works_as_it_is(restart):
    for data, given, settings in [
        ([restart], {}, (12, 0.25)),
        ([restart.variables, restart.attrs, {"config_dt": 36.0}], {}, (6, 0.25)),
        ([restart.transpose()], {"dts": 5, "epssm": 0}, (5, 0)),
        (
            [restart.assign_attrs(config_split_dynamics_transport=".false.").isel(Time=0)],
            {},
            (36, 0.25),
        ),
    ]:
        coefficients = mpas.coefficients(*data, **given)
        for name, expected in by_the_formulas(restart, *settings).items():
            assert coefficients[name].dtype == np.float32
            assert_close(coefficients[name], expected, 3e-6)


def test_both_conventions_take_the_same_steps(restart, forcing):
    limits = {"minimum": 0.25, "maximum": 0.25, "transition_bottom_z": 1e3, "transition_top_z": 3e3}
    ramp = {f"config_epssm_{name}": value for name, value in limits.items()}
    by_height = restart.assign_attrs(config_epssm=0.0, **ramp)
    states = []
    for data in ([restart], [by_height], [restart, mpas.coefficients(restart, precision="double")]):
        first = mpas.acoustic_step(*data, forcing, small_step=1)
        states.append(mpas.acoustic_step(*data, forcing, first, small_step=2))
        assert np.array_equal(states[-1]["rtheta_pp_old"], first["rtheta_pp"])
    mass = 24 * forcing["tend_rho"] - 12 * np.diff(states[0]["wwAvg"]) * restart["rdzw"].values
    assert_close(states[0]["rho_pp"], mass, 1e-11)
    for state in states[1:]:
        for name, expected in states[0].items():
            assert_close(state[name], expected, 1e-11)


def test_the_manuals_two_steps_conserve_mass(restart, forcing):
    manual = {}
    exec(next(it for it in blocks_of(ROOT / "docs/python.md") if "mpas" in it), manual)
    state = manual["two_small_steps"](restart, forcing)
    mass = 24 * forcing["tend_rho"] - 12 * np.diff(state["wwAvg"]) * restart["rdzw"].values
    assert_close(state["rho_pp"], mass, 1e-5)


def test_columns_outside_the_solve_range_are_left(restart):
    spoilt = restart.copy(deep=True)
    spoilt["theta_m"][0, -1] = np.nan
    rest = {"cellSolveStart": 2, "cellSolveEnd": CELLS - 1, "coftz": np.ones((CELLS, LEVELS + 1))}
    expected = mpas.coefficients(restart)["coftz"]
    expected[[0, -1]] = 1
    assert np.array_equal(mpas.coefficients(spoilt, rest)["coftz"], expected)


def test_bad_input_is_named(restart, forcing):
    masked = {"exner": np.ma.array(restart["exner"].values, mask=False)}
    masked["exner"][0, 4, 2] = np.ma.masked
    for data, message in [
        ([restart.drop_vars("theta_m")], "`t`, or `theta_m`, is in none"),
        ([restart.drop_vars(["qv", "qc", "qs"])], "neither `qtot` nor `qv`"),
        ([dict(restart)], "pass `epssm`"),
        ([dict(restart), {"epssm": 0.1}], "pass `dts`"),
        ([restart.isel(Time=[0, 0])], "2 times"),
        ([restart, {"p": np.ones((LEVELS, CELLS))}], r"`p` has shape \(6, 9\)"),
        ([restart, masked], r"in cell 4, where p\[2\] is nan"),
        (["restart.nc"], "open a file with xarray"),
    ]:
        with pytest.raises(InputError, match=message):
            mpas.coefficients(*data)

    def weights(plus):
        return {"etp": plus, "etm": 1 - plus, "ewp": plus, "ewm": 1 - plus}

    coefficients = mpas.coefficients(restart)
    state = mpas.acoustic_step(restart, forcing, small_step=1)
    for data, given, message in [
        ([], {}, "`tend_rho` is in none"),
        ([forcing, coefficients], {"dts": 3}, "the coefficients are for 12"),
        ([forcing, coefficients], {"epssm": 0.1}, "another `epssm`"),
        ([forcing, {**coefficients, "cofrz": 1.0}], {}, "another `dts` or off-centring"),
        ([forcing, mpas.coefficients(restart, weights(0.55)), weights(0.9)], {}, "other weights"),
        ([forcing, state, {"rw_p": state["rw_p"] + 1}], {"small_step": 2}, "ground or the lid"),
    ]:
        with pytest.raises(InputError, match=message):
            mpas.acoustic_step(restart, *data, **{"small_step": 1, **given})


@pytest.mark.skipif(
    "HALOCLINE_REFERENCE_DIR" not in os.environ, reason="needs the reference folder"
)
def test_the_reference_columns():
    def load(name):
        case = Path(os.environ["HALOCLINE_REFERENCE_DIR"], "mpas/cases/moist_56x67")
        with np.load(case / f"{name}.npz") as file:
            return dict(file)

    inputs, acoustic, varying = load("inputs"), load("acoustic_inputs"), load("varying_inputs")
    by_height = mpas.coefficients(inputs, varying)
    for got, expected in [
        (mpas.coefficients(inputs), "expected"),
        (mpas.acoustic_step(acoustic), "acoustic_expected"),
        (mpas.acoustic_step(acoustic, small_step=1), "acoustic_first_expected"),
        (by_height | mpas.acoustic_step(acoustic, varying, by_height), "varying_expected"),
    ]:
        for name, values in load(expected).items():
            assert_close(got[name], values, 1e-11)
