"""MPAS-Atmosphere's vertically implicit coefficients, and the column part of its acoustic step.

Both take xarray datasets or any mappings, of which a later one overrides. Arrays have shape
(nCells, n), with or without an axis of one time. They go by their names in MPAS's routines, or in
its files: `exner`, `exner_base`, `theta_m`, `rho_base`, `rtheta_base` and `rtheta_p`.

What a restart file lacks is derived:

    qtot     qv + qc + qr + qi + qs + qg + qh, as far as they are there
    cqw      1 / (1 + (qtot[k] + qtot[k - 1]) / 2)
    rw_save  rw, as at the start of a cycle
    dts      config_dt / config_dynamics_split_steps / config_number_of_sub_steps
    epssm    config_epssm, or by height from release 8.4's config_epssm_minimum and so on
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import first_not_finite, is_plainly_finite, is_single, reals
from ._devices import DEVICE_OPTIONS, DeviceOptions, batch, precision_for
from ._errors import InputError, SolveError
from ._mpas_inputs import Inputs
from ._options import check_keys, count

if TYPE_CHECKING:
    from typing_extensions import Unpack

__all__ = ["acoustic_step", "coefficients"]

_MESH = ("rdzw", "fzm", "fzp", "zz")
_THERMODYNAMICS = ("rdzu", "p", "pb", "t", "rb", "rtb", "rt", "qtot", "cqw")
_COEFFICIENTS = ("cofrz", "cofwr", "cofwz", "cofwt", "coftz", "a_tri", "alpha_tri", "gamma_tri")
_FORCING = ("dss", "tend_rho", "tend_rt", "tend_rw", "rho_zz", "w", "rw", "rw_save")
_STATE = ("rw_p", "rho_pp", "rtheta_pp", "wwAvg")
_MASK = "specZoneMaskCell"
# These arrays' entries at the ground, and at the lid if they have one, are left as they come.
_INTERIOR = {"cofwr": slice(1, None), "cofwz": slice(1, None), "wwAvg": slice(1, -1)}


def coefficients(
    *data: Mapping[Any, Any],
    dts: float | None = None,
    epssm: float | None = None,
    **options: Unpack[DeviceOptions],
) -> dict[str, NDArray[Any]]:
    """MPAS's `atm_compute_vert_imp_coefs`.

    Args:
        data: They have the mesh's `zz`, `rdzw`, `rdzu`, `fzm` and `fzp`, and the air's state. `etp`
            and `ewp` select release 8.4's off-centring by height.
        dts: The acoustic step in seconds, in place of the data's.
        epssm: The off-centring at all heights, in place of the data's.
        precision: The default is "single" if all the arrays of columns are float32.
        adapter and so on: As for `halocline.Grid`.

    Returns:
        `cofrz`, `cofwr`, `cofwz`, `cofwt`, `coftz`, `a_tri`, `alpha_tri` and `gamma_tri`, with the
        `dts` and the `off_centring` that they are for.
    """
    inputs = _inputs(data, dts, epssm)
    centring = inputs.off_centring(for_step=False)
    job = _Job(inputs, (*_MESH, *_THERMODYNAMICS), centring, options)
    job.native.compute_coefficients(inputs.dts())
    made_for = {"dts": np.array(inputs.dts()), "off_centring": _implicit_part(centring)}
    return job.results(_COEFFICIENTS) | made_for


def acoustic_step(
    *data: Mapping[Any, Any],
    small_step: int | None = None,
    dts: float | None = None,
    epssm: float | None = None,
    **options: Unpack[DeviceOptions],
) -> dict[str, NDArray[Any]]:
    """The column part of MPAS's `atm_advance_acoustic_step`.

    Args:
        data: They have `dss`, `rho_zz`, `w`, `rw`, `tend_rho`, `tend_rt` and `tend_rw`, and may
            have `specZoneMaskCell`. The tendencies include the horizontal acoustic fluxes. The
            coefficients are computed unless they are there too.
        small_step: With 1 the state starts from zero. Later steps take `rw_p`, `rho_pp`,
            `rtheta_pp` and `wwAvg` from the data, such as the last step's result.
        dts, epssm, precision, adapter and so on: As for `coefficients`.

    Returns:
        `rw_p`, `rho_pp`, `rtheta_pp`, `wwAvg` and `rtheta_pp_old`.
    """
    inputs = _inputs(data, dts, epssm)
    number = inputs.number("small_step") if small_step is None else small_step
    step, centring = count("small_step", number, least=1), inputs.off_centring(for_step=True)
    has_coefficients = all(inputs.find(name) is not None for name in _COEFFICIENTS)
    if has_coefficients:
        _check_coefficients(inputs, centring)
    names = [*_MESH, *_FORCING, *(_COEFFICIENTS if has_coefficients else _THERMODYNAMICS)]
    if inputs.find(_MASK) is not None:
        names.append(_MASK)
    if step > 1:
        names += _STATE
        _check_closed(inputs)
    job = _Job(inputs, names, centring, options)
    if not has_coefficients:
        job.native.compute_coefficients(inputs.dts())
    job.native.step(inputs.dts(), step)
    return job.results((*_STATE, "rtheta_pp_old"))


def _inputs(data: Sequence[Mapping[Any, Any]], dts: float | None, epssm: float | None) -> Inputs:
    given = {"dts": dts, "epssm": epssm}
    return Inputs([*data, {name: value for name, value in given.items() if value is not None}])


def _implicit_part(centring: float | list[list[float]]) -> NDArray[Any]:
    """What the coefficients depend on: `epssm`, or `etp` and then `ewp`."""
    return np.array(centring[0] + centring[2] if isinstance(centring, list) else centring)


def _check_coefficients(inputs: Inputs, centring: float | list[list[float]]) -> None:
    """Coefficients of another step or convention would give a wrong answer that looks sound."""
    dts, holder = inputs.dts(), next(source for source in inputs.sources if "cofrz" in source)
    if "dts" in holder and not math.isclose(made_for := float(holder["dts"]), dts, rel_tol=1e-6):
        raise InputError(f"`dts` is {dts}, but the coefficients are for {made_for}")
    wanted = _implicit_part(centring)
    theirs = np.asarray(holder.get("off_centring", wanted))
    if theirs.shape != wanted.shape or not np.allclose(theirs, wanted, equal_nan=True):
        raise InputError("the coefficients are for another `epssm`, or other weights by height")
    expected = dts * (1 + centring) / 2 if isinstance(centring, float) else 1.0
    found = float(inputs.array("cofrz")[0] / inputs.array("rdzw")[0])
    if not math.isclose(found, expected, rel_tol=1e-5):
        raise InputError(
            f"the coefficients are for another `dts` or off-centring: cofrz/rdzw is {found:g}, "
            f"and this step needs {expected:g}"
        )


def _check_closed(inputs: Inputs) -> None:
    """The step takes the flux through the ground and the lid for zero, where MPAS would read it."""
    solved = inputs.solved()
    leaks = (np.abs(inputs.array("rw_p")[solved, [0, -1]]) > 0).any(axis=1)
    if inputs.find(_MASK) is not None:
        leaks &= inputs.array(_MASK)[solved] == 0
    if leaks.any():
        cell = solved.start + np.argmax(leaks)
        raise InputError(f"`rw_p` is not 0 at the ground or the lid of cell {cell}")


class _Job:
    """Some arrays on the device, for one call of a kernel."""

    def __init__(
        self,
        inputs: Inputs,
        names: Sequence[str],
        centring: float | list[list[float]],
        options: DeviceOptions,
    ) -> None:
        check_keys(options, DEVICE_OPTIONS)
        self.inputs, self.solved = inputs, inputs.solved()
        self.arrays = {name: inputs.array(name) for name in names}
        # One number that stands for a whole array has no say.
        columns = (it for it in self.arrays.values() if it.ndim == 2 and any(it.strides))
        are_single = all(is_single(it.dtype) for it in columns)
        precision = precision_for(options, are_single=are_single)
        self.dtype = np.float32 if precision == "single" else np.float64
        self.native = _native.Mpas(
            batch(options, precision, inputs.levels, inputs.cells),
            (self.solved.start, self.solved.stop),
            centring,
            [inputs.number(name) for name in ("gravity", "rgas", "cp")],
        )
        for name, array in self.arrays.items():
            self.native.write(name, reals(name, array))

    def results(self, names: Sequence[str]) -> dict[str, NDArray[Any]]:
        """The columns that are not solved keep what the inputs give them, or zero."""
        results, is_partial = {}, self.solved != slice(0, self.inputs.cells)
        for name in names:
            results[name] = out = np.zeros(self.inputs.shape(name), self.dtype)
            if is_partial and self.inputs.find(name) is not None:
                out[...] = self.inputs.array(name)
            self.native.read(name, out)
            if out.ndim == 2 and not is_plainly_finite(out):
                self._check_finite(name, out[self.solved, _INTERIOR.get(name, slice(None))])
        return results

    def _check_finite(self, name: str, written: NDArray[Any]) -> None:
        if np.isfinite(written).all():
            return
        cell = self.solved.start + int(np.argmin(np.isfinite(written).all(axis=1)))
        what = f"`{name}` is not finite in cell {cell}"
        columns = ((own, array[cell]) for own, array in self.arrays.items() if array.ndim == 2)
        faults = [it for own, column in columns if (it := first_not_finite(own, column))]
        if faults:
            raise InputError(f"{what}, where {', '.join(faults)}")
        raise SolveError(f"{what}. Are the inputs physical?")
