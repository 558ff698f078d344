"""What needs a process of its own: signals, `fork`, the examples and the stubs."""

import inspect
import os
import re

import numpy as np
import pytest
from reference import ROOT, Reference, assert_close, run_python

import halocline
from halocline import Dirichlet

EXAMPLES = ROOT / "bindings/python/examples"
DECK = """*tea
state 1 density=2 energy=1
state 2 density=2 energy=5 geometry=rectangle xmin=0 xmax=10 ymin=0 ymax=4
x_cells=37 y_cells=19 xmin=0 xmax=37 ymin=0 ymax=19
initial_timestep=0.5 end_step=2 tl_use_cg tl_eps=1e-13 no_such_key=1
*endtea"""

# The thread that sends the signal can run only if the GIL is free.
INTERRUPTED = """
import _thread, signal, sys, threading, numpy as np, halocline
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
grid = halocline.Grid((200, 200))
solver = halocline.Solver(grid, shift=1e-9, solver="jacobi")
ring = halocline.Stencil(grid, "fn update() -> State { return u(1, 0); }", {"u": "periodic"})
for endless in [
    lambda: solver.solve(1, max_iterations=2**31),
    lambda: ring.run(2**31, dt=1),
    lambda: ring.run_until(1e12, dt=1),
    lambda: halocline.run_deck(sys.argv[1]),
]:
    try:
        threading.Timer(1, _thread.interrupt_main).start()
        endless()
    except KeyboardInterrupt:
        print("stopped")
solver.update(shift=100)
print(np.allclose(solver.solve(100).u, 1))
"""

FORKED = """
import gc, multiprocessing, os, sys, halocline
def mean(value):
    return halocline.Grid(4).field(value).integral() / 4
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(pool.map(mean, [2]), flush=True)
field = halocline.Grid(4).field(3)
if os.fork() == 0:
    for use in (field.read, halocline.adapters, lambda: mean(1)):
        try:
            use()
        except halocline.DeviceError as error:
            print("spawn" in str(error))
    del field, use
    gc.collect()
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]), field.integral())
"""


LEFT_RUNNING = """
import threading, time, halocline
solver = halocline.Solver((200, 200), shift=1e-9, solver="jacobi")
def compile_on():
    for number in range(10**6):
        halocline.Kernel(solver.grid, f"fn update() -> Real {{ return {time.time()}; }}")()
for work in (compile_on, lambda: solver.solve(1, max_iterations=2**31)):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.5)
"""


def test_the_exit_ends_the_calls_of_daemon_threads():
    assert "Traceback" not in run_python("-c", LEFT_RUNNING).stderr


def test_ctrl_c_stops_long_work_and_other_threads_run(tmp_path):
    endless = DECK.replace("end_step=2", "end_step=2000000000 end_time=1e12")
    (tmp_path / "tea.in").write_text(endless)
    done = run_python("-c", INTERRUPTED, tmp_path / "tea.in")
    assert done.stdout.split() == ["stopped"] * 4 + ["True"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_use_after_fork_is_an_error():
    assert run_python("-c", FORKED).stdout.split() == ["[2.0]", "True", "True", "True", "7", "12.0"]


def test_a_deck(tmp_path):
    (tmp_path / "tea.in").write_text(DECK, encoding="utf-16")
    with pytest.warns(UserWarning, match="no_such_key"):
        result = halocline.run_deck(tmp_path / "tea.in", solver="multigrid")
    start = np.full((19, 37), 2.0)
    start[:4, :10] = 10
    step = Reference((19, 37), k=0.25, shift=1).answer
    assert_close(result.u, step(step(start)))
    assert (result.time, len(result.iterations), result.test_problem) == (1, 2, None)
    assert (result.density == 2).all() and result.summary["energy"] == pytest.approx(start.sum())
    for text, message in [("*tea\nx_cells=many\n*endtea", "line 2"), (None, "cannot read")]:
        (tmp_path / "tea.in").write_text(text) if text else (tmp_path / "tea.in").unlink()
        with pytest.raises(halocline.InputError, match=message):
            halocline.run_deck(tmp_path / "tea.in")


def test_the_adapters_are_those_of_the_command():
    first = halocline.adapters()[0]
    assert first.name in run_python("-m", "halocline", "adapters").stdout
    assert halocline.Grid(3, adapter=[first, first.name.upper()]).field(2).integral() == 6


def test_the_tortuosity_example(random, tmp_path):
    pores = random.random((8, 9, 11)) < 0.6
    ends = {"x-low": Dirichlet(1.0), "x-high": Dirichlet(0.0)}
    # The shift fixes the pores that reach neither side.
    reference = Reference(pores.shape, ends, k=pores, shift=1e-12)
    expected = pores.mean() * 72 / 11 / reference.flow(reference.answer(), "x-high")
    np.save(tmp_path / "open.npy", 255 * pores.astype(np.uint8))
    told = run_python(EXAMPLES / "tortuosity.py", tmp_path / "open.npy").stdout
    assert told == f"porosity {pores.mean():.4f}, tortuosity {expected:.4f}\n"

    pores[..., 6] = False
    np.save(tmp_path / "shut.npy", pores)
    told = run_python(EXAMPLES / "tortuosity.py", tmp_path / "shut.npy", status=1).stderr
    assert "do not percolate" in told


def test_the_time_loop_example_keeps_its_heat(tmp_path):
    told = run_python(EXAMPLES / "time_loop.py", cwd=tmp_path).stdout
    held, lost = map(float, re.findall(r"\d+\.\d+", told))
    assert held + lost == pytest.approx(100 * np.pi / 400, rel=1e-4) and lost > 0.01
    assert (tmp_path / "time_loop.png").read_bytes().startswith(b"\x89PNG")


def test_the_stubs_match_the_module(tmp_path):
    assert "Success" in run_python("-m", "mypy.stubtest", "halocline._native", cwd=tmp_path).stdout


def test_everything_public_has_a_docstring():
    public = [getattr(halocline, name) for name in halocline.__all__]
    public += [getattr(halocline.mpas, name) for name in halocline.mpas.__all__]
    for owner in filter(inspect.isclass, list(public)):
        members = (it for name, it in vars(owner).items() if not name.startswith("_"))
        public += [it for it in members if inspect.isfunction(it) or isinstance(it, property)]
    assert [it for it in public if not it.__doc__] == []
