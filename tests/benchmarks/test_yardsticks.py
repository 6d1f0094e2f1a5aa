"""wineeval against the usual ways of doing the same work, as ratios within one sitting."""

import os
import statistics
import sys
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from loky import cpu_count
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

import wineeval
from tests.benchmarks import plain_script
from tests.benchmarks.timing import WINE, bench, by_turns, median_of, process, report, seconds
from tests.protocol.tables import mixed
from wineeval.data.wine import load_wine
from wineeval.models.ann.spec import HIDDEN

FITTED = ",".join(plain_script.BALANCINGS)
CLASSICAL = ",".join(plain_script.MODELS)
HERE = Path(__file__).parent


def test_the_whole_grid(benchmark):
    words = f"run --models {','.join(HIDDEN)},{CLASSICAL} --balance {FITTED} --epochs 100"
    theirs = partial(seconds, process, sys.executable, HERE / "plain_script.py", WINE["red"])

    def ours():
        return statistics.fmean(seconds(bench, words) for _ in range(3))

    by_turns(benchmark, "the whole grid", theirs, ours, 3, 15)


@pytest.mark.parametrize("data", WINE)
def test_pycaret(benchmark, data):
    python = os.environ.get("PYCARET_PYTHON") or pytest.skip("PYCARET_PYTHON is not set")
    theirs = partial(seconds, process, python, HERE / "pycaret_script.py", WINE[data])
    ours = partial(seconds, bench, f"run {data} --models {CLASSICAL} --balance none")
    by_turns(benchmark, f"PyCaret, {data}", theirs, ours, 3, 3)


def test_best_subset(benchmark):
    """One outer fold: every subset on each of five inner folds, and then on all its rows."""
    red = load_wine("red")[:1279]
    x, y = red.drop(columns="quality").to_numpy(), red["quality"].to_numpy()

    def loop():
        for rows in [*(inner for inner, _ in KFold(5).split(x)), np.arange(len(x))]:
            for columns in (c for size in range(1, 12) for c in combinations(range(11), size)):
                chosen = x[np.ix_(rows, columns)]
                np.mean((LinearRegression().fit(chosen, y[rows]).predict(chosen) - y[rows]) ** 2)

    run = benchmark.pedantic(
        wineeval.evaluate, kwargs={"models": "best-subset", "kind": "regress", "quiet": True}
    )
    report(benchmark, "best-subset", seconds(loop), run.leaderboard()["fit_s"][0], 200)


def test_overhead_on_a_large_table(benchmark):
    table = mixed(50_000, blocks=5)
    table = table.iloc[:, :50].assign(y=table["real0"] > 0.5)
    table.to_csv("large.csv", index=False)
    wall = median_of(benchmark, lambda: bench("run large.csv --target y"), rounds=1)
    trials = [t for t in wineeval.load_run("latest").trials if t.ok and not t.is_blend]
    fitted = [t for t in trials if t.id.balance != "prior"]
    inside = sum(sum(t.fits["fit_s"]) + sum(t.fits["predict_s"]) for t in fitted) / cpu_count()
    print(f"\n50,000 x 50: {wall:.1f} s, {inside:.1f} s in models, {wall / inside - 1:.1%} on top")
    assert wall <= 1.1 * inside
