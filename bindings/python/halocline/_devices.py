"""The adapters, and the devices and tuners that are kept between calls."""

import atexit
import dataclasses
import functools
import json
import logging
import os
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypedDict

from . import _native
from ._errors import InputError
from ._options import count

atexit.register(_native.prepare_exit)


class DeviceOptions(TypedDict, total=False):
    """The command line's options that choose the devices and their kernels."""

    adapter: "int | str | Adapter | Sequence[int | str | Adapter] | None"
    precision: str | None
    tune: str | None
    choices: str | os.PathLike[str] | None
    balance: bool
    threads: int | None


DEVICE_OPTIONS = tuple(DeviceOptions.__annotations__)


@dataclasses.dataclass(frozen=True)
class Adapter:
    """A GPU, or a driver that stands in for one.

    Attributes:
        index: Its place in `adapters()`.
        name: The driver's name for it.
        backend: "vulkan", "metal", "dx12" or "gl".
        driver: The driver's name and version.
        kind: "discrete", "integrated", "other" or "software".
        f64: Whether it has doubles. If not, they are emulated.
        memory_bytes: The size of its memory, where that is known.
    """

    index: int
    name: str
    backend: str
    driver: str
    kind: str
    f64: bool
    memory_bytes: int | None


def _parsed(text: str) -> list[Adapter]:
    names = [field.name for field in dataclasses.fields(Adapter)][1:]
    return [Adapter(at, *(it[name] for name in names)) for at, it in enumerate(json.loads(text))]


def adapters() -> list[Adapter]:
    """Lists the adapters, the usually fastest first. `adapter=` takes one of them, or its index."""
    return _parsed(_native.adapters())


class Turns:
    """Makes threads take turns at something on a device."""

    def __init__(self) -> None:
        self._lock = threading.RLock()

    @contextmanager
    def take(self) -> Iterator[None]:
        # A forked child would wait for a thread that it does not have.
        _native.check_process()
        with self._lock:
            yield


_opening = Turns()
_opened: dict[tuple[tuple[str, ...], bool, int | None], _native.Gpus] = {}


def gpus_for(options: DeviceOptions) -> _native.Gpus:
    """Opens them once, so that their compiled kernels serve every later call."""
    adapter, threads = options.get("adapter"), options.get("threads")
    named = [adapter] if isinstance(adapter, str) or not isinstance(adapter, Iterable) else adapter
    names = tuple(
        str(it.index if isinstance(it, Adapter) else it) for it in named if it is not None
    )
    most_threads = None if threads is None else count("threads", threads, least=1)
    key = (names, bool(options.get("balance")), most_threads)
    with _opening.take():
        if key not in _opened:
            _opened[key] = _native.Gpus(*key)
            first = _parsed(_opened[key].adapters())[0]
            if first.kind == "software" and not names:
                logging.getLogger("halocline").warning(
                    "%s is a software adapter. It runs on the CPU, far slower than a GPU.",
                    first.name,
                )
        return _opened[key]


def release_cache() -> None:
    """Hands the device memory that is kept for reuse back to the driver, for other libraries."""
    with _opening.take():
        for gpus in _opened.values():
            gpus.release_cache()


_tuner = functools.lru_cache(maxsize=8)(_native.Tuner)


def tuner_for(options: DeviceOptions) -> _native.Tuner:
    """One tuner for each set of options, which remembers its choices."""
    path, text = options.get("choices"), None
    if path is not None:
        try:
            with open(path, encoding="utf-8") as file:
                text = file.read(_native.MAX_CHOICES_BYTES + 1)
        except (OSError, UnicodeError) as error:
            raise InputError(f"cannot read `choices`: {error}") from None
    return _tuner(str(options.get("tune") or "quick"), text)


def precision_for(options: DeviceOptions, *, are_single: bool = False) -> str:
    """The one that is asked for, or else that of the arrays."""
    given = options.get("precision") or ("single" if are_single else "double")
    return str(given).strip().lower()


def batch(options: DeviceOptions, precision: str, levels: int, cells: int) -> dict[str, object]:
    """A set of columns, as the native part takes it."""
    devices = {"gpus": gpus_for(options), "tuner": tuner_for(options)}
    return {**devices, "precision": precision, "levels": levels, "cells": cells}
