"""The speed benchmark, on a few rows and with one run of each thing."""

import importlib
import itertools
import math
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT

from cid3 import CARTRegressor

pytestmark = [pytest.mark.xdist_group("benchmark"), pytest.mark.filterwarnings("ignore::UserWarning")]
SUMMARY = ["**geometric mean**", "without AVX2, mean", "without AVX2, worst"]


@pytest.fixture
def scripts(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    names = ["limits", "measuring", "peers", "real_speed", "real_tables", "speed"]
    scripts = SimpleNamespace(**{name: importlib.import_module(name) for name in names})
    monkeypatch.setattr("measuring.MOST_RUNS", 1)
    monkeypatch.setattr("measuring.gc", SimpleNamespace(collect=int))  # It would walk all of pytest's objects.
    # On a real clock, one stall of the machine would round a ratio to zero.
    ticks = itertools.accumulate(itertools.cycle([0.001, 0.002, 0.005]))
    monkeypatch.setattr("measuring.time", SimpleNamespace(perf_counter=ticks.__next__))
    real = scripts.real_tables
    monkeypatch.setattr(real, "SPEED", {"flights": real.CLASSIFICATION["credit"], "storms": real.SPEED["storms"]})
    monkeypatch.setattr(real, "REGRESSION", {"concrete": real.REGRESSION["concrete"]})
    return scripts


@pytest.fixture
def run(scripts, monkeypatch, capsys):
    def printed_tables(arguments):
        """Each table's rows by its title, and each row's cells by its first."""
        monkeypatch.setattr(sys, "argv", ["speed.py", *arguments.split()])
        scripts.speed.main()
        tables = {}
        for section in capsys.readouterr().out.split("\n### ")[1:]:
            title, _, header, _, *lines = section.splitlines()
            assert {line.count("|") for line in lines} == {header.count("|")}
            rows = [line[2:-2].split(" | ") for line in lines]
            tables[title] = {row[0]: row[1:] for row in rows}
        return tables

    return printed_tables


def assert_figures(table, names):
    assert list(table) == names
    for cell in (cell for row in table.values() for cell in row):
        assert 0 < float(cell.strip("*×").split()[0]) < math.inf


def test_real_tables(run, scripts, tmp_path):
    tables = run(f"--scale 0.01 --sections real cart threads --chart {tmp_path / 'chart.svg'}")
    expected = {
        "Fitting: times faster than scikit-learn": ["flights", "storms", *SUMMARY],
        "Predicting: times faster than scikit-learn": ["flights", "storms", SUMMARY[0]],
        "CARTClassifier: times faster than scikit-learn": ["flights", "storms", *SUMMARY],
        "CARTRegressor: times faster than scikit-learn": ["concrete", *SUMMARY],
        "Two threads on flights": ["ID3", "C4.5", "grouped"]
        + [f"CART, {fit}" for fit in ("default", "8 leaves, look-ahead", "8 leaves, best first")],
    }
    assert list(tables) == list(expected)
    for title, names in expected.items():
        assert_figures(tables[title], names)
    assert ">storms</text>" in (tmp_path / "chart.svg").read_text(encoding="utf-8")
    assert scripts.real_speed.table("SPEED", "storms", 0.01)[1].dtype.kind == "i"


def test_best_first_is_held_against_the_faster_booster(run, scripts, monkeypatch):
    def grow(frame, target, n_leaves, least_rows):
        assert least_rows == CARTRegressor().min_samples_leaf
        return SimpleNamespace(get_dump=lambda: ["leaf=" * n_leaves])

    def in_turns(works, budget):
        """Seconds for cid3, for cid3 without AVX2, and for the two boosters."""
        for work in works:
            work()
        return np.array([1, 2, 12, 6]) * [works[2].args[2] / 8, 1, 1, 1]

    monkeypatch.setattr("peers.BOOSTERS", {"Slow": grow, "Quick": grow})
    monkeypatch.setattr("peers.is_installed", lambda module: True)
    monkeypatch.setattr("real_speed.in_turns", in_turns)
    tables = run("--sections best-first")
    ratios = tables["Best-first CARTRegressor: times faster than the faster of Slow and Quick"]
    assert list(ratios) == ["concrete", *SUMMARY]
    assert (ratios["concrete"], ratios[SUMMARY[2]]) == (["6.0×", "0.75×", "0.09×"], ["3.0×"] * 3)
    assert tables["Leaves grown: cid3 / Slow / Quick"]["concrete"][:2] == ["8 / 8 / 8", "64 / 64 / 64"]


def test_missing_boosters_are_named(scripts, monkeypatch, capsys):
    monkeypatch.setattr("peers.is_installed", lambda module: False)
    scripts.real_speed.print_best_first(1)
    assert capsys.readouterr().out.strip() == "Best-first CARTRegressor: LightGBM and XGBoost not installed"


@pytest.mark.skipif(sys.platform != "linux", reason="Memory is measured on Linux only.")
def test_memory(run, scripts, monkeypatch):
    monkeypatch.setattr("limits._peak_in_new_process", scripts.limits._peak_growth)
    tables = run("--scale 0.01 --sections cart-memory")
    assert_figures(tables["Peak memory on flights, beyond the input"], ["default", "8 leaves"])


def test_generated_tables(run):
    tables = run("--scale 0.001 --sections workloads growth costs cliffs --workloads categorical mixed")
    generated, growth, costs, awkward = tables.values()
    assert_figures(generated, ["categorical", "mixed"])
    assert (len(growth), len(costs), len(awkward)) == (6, 7, 12)
    for table in (growth, {work: [cells[0], *cells[2:]] for work, cells in costs.items()}, awkward):
        assert_figures(table, list(table))
