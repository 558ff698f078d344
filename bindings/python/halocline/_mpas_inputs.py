"""MPAS's arrays and settings, found in datasets and mappings or derived from what those have."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import plain, reals
from ._errors import InputError

FILE_NAMES = {
    "p": "exner",
    "pb": "exner_base",
    "t": "theta_m",
    "rb": "rho_base",
    "rtb": "rtheta_base",
    "rt": "rtheta_p",
}
_WATER = ("qv", "qc", "qr", "qi", "qs", "qg", "qh")
_LOGICALS = dict.fromkeys(["YES", "TRUE", "T", "1"], True)
_LOGICALS |= dict.fromkeys(["NO", "FALSE", "F", "0"], False)
_RAMP = ("minimum", "maximum", "transition_bottom_z", "transition_top_z")


class Inputs:
    """Several mappings as one. A later one overrides."""

    def __init__(self, sources: Sequence[Mapping[Any, Any]]) -> None:
        for source in sources:
            if not isinstance(source, Mapping):
                raise InputError(
                    f"expected an xarray dataset or a mapping, not {type(source)}; "
                    "open a file with xarray.open_dataset"
                )
        self.sources = list(reversed(sources))
        self._settings = ChainMap[str, Any](
            *(own for source in self.sources for own in (source, getattr(source, "attrs", {})))
        )
        self._found: dict[str, NDArray[Any] | None] = {}
        zz = self._require("zz", "an array of shape (nCells, nVertLevels)")
        if zz.ndim != 2:
            raise InputError(f"`zz` has shape {zz.shape}; expected (nCells, nVertLevels)")
        self.cells, self.levels = zz.shape

    def find(self, name: str) -> NDArray[Any] | None:
        """By its name in MPAS's routines or in its files. Each is read only once."""
        if name not in self._found:
            names = (name, FILE_NAMES.get(name, name))
            held = ((own, it[own]) for it in self.sources for own in names if own in it)
            self._found[name] = next((_normalised(own, values) for own, values in held), None)
        return self._found[name]

    def _require(self, name: str, expected: str) -> NDArray[Any]:
        array = self.find(name)
        if array is None:
            alias = f", or `{FILE_NAMES[name]}`," if name in FILE_NAMES else ""
            raise InputError(f"`{name}`{alias} is in none of the inputs; expected {expected}")
        return array

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(_native.mpas_shape(name, self.levels, self.cells))

    def array(self, name: str, shape: tuple[int, ...] | None = None) -> NDArray[Any]:
        """One that a kernel needs, derived if it is missing and can be."""
        shape = shape or self.shape(name)
        if self.find(name) is None:
            self._found[name] = self._derived(name)
        array = self._require(name, f"an array of shape {shape}")
        if array.ndim == 0:
            return np.broadcast_to(array, shape)
        if array.shape == (1, *shape):
            return array.reshape(shape)
        if array.shape != shape:
            raise InputError(
                f"`{name}` has shape {array.shape}; expected {shape}, as `zz` has {self.cells} "
                f"cells and {self.levels} levels"
            )
        return array

    def _derived(self, name: str) -> NDArray[Any] | None:
        if name == "qtot":
            layers = self.shape(name)
            species = [self.array(it, layers) for it in _WATER if self.find(it) is not None]
            if not species:
                raise InputError("there is neither `qtot` nor `qv`; for dry air, pass zeros")
            return sum(species[1:], species[0])
        if name == "cqw":
            return _cqw(reals("qtot", self.array("qtot")))
        return self.find("rw") if name == "rw_save" else None

    def number(self, name: str) -> float | None:
        array = self.find(name)
        if array is not None and (array.size != 1 or not np.isfinite(array).all()):
            raise InputError(f"`{name}` is {array}; expected one finite number")
        return None if array is None else float(array.item())

    def dts(self) -> float:
        """As given, or as MPAS forms it from the namelist in a file's attributes."""
        if (dts := self.number("dts")) is not None:
            return dts
        try:
            splits = str(self._settings["config_split_dynamics_transport"])
            if (is_split := _LOGICALS.get(splits.strip(" .").upper())) is None:
                raise InputError(f"config_split_dynamics_transport is {splits}; expected YES or NO")
            cycles = self._settings["config_dynamics_split_steps"] if is_split else 1
            steps = self._settings["config_number_of_sub_steps"]
            return float(self._settings["config_dt"]) / float(cycles) / float(steps)
        except KeyError as missing:
            raise InputError(f"pass `dts`, the acoustic step: no input has {missing}") from None

    def off_centring(self, *, for_step: bool) -> float | list[list[float]]:
        """`epssm`, or the four weights by height. The latest input that has either decides."""
        if next(("etp" in it for it in self.sources if "etp" in it or "epssm" in it), False):
            lengths = {"etp": 0, "etm": 0, "ewp": 1, "ewm": 1}
            return [
                # Only the step reads the weights of the old values.
                self.array(name, (self.levels + more,)).tolist()
                if for_step or name.endswith("p")
                else [0.0] * (self.levels + more)
                for name, more in lengths.items()
            ]
        if (epssm := self.number("epssm")) is not None:
            return epssm
        # Release 8.4 may still list `config_epssm`, which it no longer reads.
        if all(f"config_epssm_{name}" in self._settings for name in _RAMP):
            least, most, bottom, top = (float(self._settings[f"config_epssm_{it}"]) for it in _RAMP)
            return _native.mpas_weights(self.array("rdzw").tolist(), (least, most), (bottom, top))
        if "config_epssm" not in self._settings:
            raise InputError("pass `epssm`, the off-centring: no input has it or 'config_epssm'")
        return float(self._settings["config_epssm"])

    def solved(self) -> slice:
        """The columns from `cellSolveStart` to `cellSolveEnd`, which count from 1."""
        first, last = self.number("cellSolveStart"), self.number("cellSolveEnd")
        start, end = 0.0 if first is None else first - 1, self.cells if last is None else last
        if start % 1 or end % 1 or not 0 <= start <= end <= self.cells:
            raise InputError(
                f"`cellSolveStart` and `cellSolveEnd` are {first} and {last}; expected whole "
                f"numbers from 1 to {self.cells}"
            )
        return slice(int(start), int(end))


def _cqw(qtot: NDArray[Any]) -> NDArray[Any]:
    """In place and across the columns' ends, which is several times faster than by columns."""
    cqw = np.zeros_like(qtot)
    np.add(qtot.ravel()[1:], qtot.ravel()[:-1], out=cqw.ravel()[1:])
    cqw[:, :1] = 0
    cqw += 2
    np.divide(2, cqw, out=cqw)
    return cqw


def _normalised(name: str, values: Any) -> NDArray[Any]:  # noqa: ANN401
    """With the cells first and no axis of time. A masked entry is NaN, which is refused if read."""
    dims = tuple(getattr(values, "dims", ()))
    if "Time" in dims and values.sizes["Time"] != 1:
        raise InputError(f"`{name}` has {values.sizes['Time']} times; choose with `isel(Time=..)`")
    if "nCells" in dims:
        values = values.transpose(*(it for it in ("Time", "nCells") if it in dims), ...)
    if hasattr(values, "__array__") and np.ma.is_masked(values := np.asanyarray(values)):
        values = np.ma.filled(values.astype(np.result_type(values, np.float32)), np.nan)
    array = plain(name, values)
    return array[0] if array.ndim == 3 and len(array) == 1 else array
