"""Fitting among other threads and processes, and when it is cut short."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import assert_same_tree, noisy_table, run_python

from cid3 import C45Classifier
from cid3.runtime import tuning

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

# Heavy gaps keep ID3 busy for many minutes, and a huge budget does CART, so a fit returns only if it is stopped.
ENDLESS = """
import os, signal, threading, numpy as np, cid3
rng = np.random.default_rng(0)
X, y = rng.normal(size=(300_000, 12)), rng.integers(3, size=300_000)
X[rng.random(X.shape) < 0.6] = np.nan
model = cid3.{model}.fit([["a"], ["b"]] * 9, ["Y", "N"] * 9)
"""
STILL_WHOLE = "print(*model.predict([['a'], ['b']]), threading.active_count())"
endless_fits = pytest.mark.parametrize(
    "model", ["ID3Classifier()", "ID3Classifier(n_jobs=2)", "CARTClassifier(max_leaf_nodes=10**6)"]
)


def test_fits_from_several_threads(monkeypatch):
    monkeypatch.setattr(tuning, "CELLS_PER_THREAD", 1)
    X, y = noisy_table(0, 4000, gaps=0.05)
    expected = C45Classifier().fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(lambda n_jobs: C45Classifier(n_jobs=n_jobs).fit(X, y), [1, 2] * 4):
            assert_same_tree(model, expected)


@posix_only
def test_fitting_after_fork(tmp_path):
    program = """
import os, numpy as np, cid3
X, y = np.random.default_rng(0).integers(4, size=(50_000, 8)), np.arange(50_000) % 3
size = cid3.ID3Classifier(n_jobs=2).fit(X, y).get_n_leaves()
if os.fork() == 0:
    os._exit(7 if cid3.ID3Classifier(n_jobs=2).fit(X, y).get_n_leaves() == size else 1)
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run_python(program, tmp_path) == "7\n"


@posix_only
@endless_fits
def test_ctrl_c_stops_a_fit(model, tmp_path):
    program = f"""{ENDLESS.format(model=model)}
signal.signal(signal.SIGALRM, signal.default_int_handler)
signal.setitimer(signal.ITIMER_REAL, 0.7)
try:
    model.fit(X, y)
except KeyboardInterrupt:
    {STILL_WHOLE}
"""
    assert run_python(program, tmp_path) == "Y N 1\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs an address-space limit")
@endless_fits
def test_running_out_of_memory(model, tmp_path):
    program = f"""{ENDLESS.format(model=model)}
import resource
in_use = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
for spare in (5, 30, 45):
    resource.setrlimit(resource.RLIMIT_AS, (in_use + spare * 2**20, -1))
    try:
        model.fit(X, y)
    except MemoryError:
        {STILL_WHOLE}
"""
    assert run_python(program, tmp_path) == "Y N 1\n" * 3
