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
from tests.benchmarks.stock_loop import fit_stock
from tests.benchmarks.timing import WINE, bench, process, seconds
from tests.protocol.tables import mixed
from wineeval.data.wine import load_wine
from wineeval.models.ann.spec import HIDDEN, Member, Settings
from wineeval.models.ann.trainer import cuda_available, train, warm_up

FITTED = ",".join(plain_script.BALANCINGS)
CLASSICAL = ",".join(plain_script.MODELS)
HERE = Path(__file__).parent


def report(benchmark, title, theirs, ours, target):
    benchmark.extra_info |= {"yardstick_s": theirs, "ratio": theirs / ours}
    print(f"\n{title}: {theirs:.4g} s against {ours:.4g} s, {theirs / ours:.1f}x (target {target})")
    assert theirs / ours >= (target or 1)


def by_turns(benchmark, title, theirs, ours, rounds, target):
    """The machine's speed drifts, so the sides alternate, and the median pair stands for all."""
    pairs = []
    benchmark.pedantic(lambda: pairs.append((theirs(), ours())), rounds=rounds)
    pairs.sort(key=lambda pair: pair[0] / pair[1])
    print("\nratios:", *(f"{slow / fast:.1f}" for slow, fast in pairs), end="")
    report(benchmark, title, *pairs[len(pairs) // 2], target)


def median_of(benchmark, work, rounds=3):
    benchmark.pedantic(work, rounds=rounds)
    return benchmark.stats["median"]


@pytest.mark.parametrize(("model", "target"), [("ann2", None), ("ann4", 25), ("ann7", None)])
def test_an_epoch_of_the_red_grid(benchmark, model, target):
    """The time that more epochs add, which leaves out start-up on both sides."""

    def ours(epochs):
        return seconds(wineeval.evaluate, models=model, balance=FITTED, epochs=epochs, quiet=True)

    def stock(epochs):
        return seconds(plain_script.fit_grid, [model], *plain_script.read(WINE["red"]), epochs)

    warm_up()
    ours(1), stock(1)
    sides = (lambda: (stock(9) - stock(1)) / 8, lambda: (ours(151) - ours(1)) / 150)
    by_turns(benchmark, f"{model}, one epoch", *sides, 15 if target else 5, target)


def test_the_whole_grid(benchmark):
    words = f"run --models {','.join(HIDDEN)},{CLASSICAL} --balance {FITTED} --epochs 100"
    theirs = partial(seconds, process, sys.executable, HERE / "plain_script.py", WINE["red"])

    def ours():
        return statistics.fmean(seconds(bench, words) for _ in range(3))

    by_turns(benchmark, "the whole grid", theirs, ours, 3, 8)


@pytest.mark.parametrize("data", WINE)
def test_pycaret(benchmark, data):
    python = os.environ.get("PYCARET_PYTHON") or pytest.skip("PYCARET_PYTHON is not set")
    theirs = partial(seconds, process, python, HERE / "pycaret_script.py", WINE[data])
    ours = partial(seconds, bench, f"run {data} --models {CLASSICAL} --balance none")
    by_turns(benchmark, f"PyCaret, {data}", theirs, ours, 5, 2)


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
    fitted = [t for t in wineeval.load_run("latest").trials if t.ok and t.id.balance != "prior"]
    inside = sum(sum(t.fits["fit_s"]) + sum(t.fits["predict_s"]) for t in fitted) / cpu_count()
    print(f"\n50,000 x 50: {wall:.1f} s, {inside:.1f} s in models, {wall / inside - 1:.1%} on top")
    assert wall <= 1.1 * inside


@pytest.mark.cuda
@pytest.mark.skipif(not cuda_available(), reason="no CUDA card")
def test_a_hundred_members_on_the_card(benchmark):
    x, y, _ = plain_script.read(WINE["red"])
    x, y, hidden = ((x - x.mean(axis=0)) / x.std(axis=0))[:1279], y[:1279], HIDDEN["ann4"]
    members = [Member(x, y, 6, Settings(hidden, epochs=100), seed) for seed in range(100)]

    def stock(epochs):
        next(fit_stock(x, y, 6, hidden, epochs, device="cuda").parameters()).cpu()

    warm_up("cuda"), stock(1)
    ours = median_of(benchmark, lambda: list(train(members, "cuda")))
    report(benchmark, "100 members on the card", len(members) * seconds(stock, 100), ours, 200)
