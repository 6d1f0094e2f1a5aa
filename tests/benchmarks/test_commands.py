"""Every command and its Python call on tables of several shapes: seconds and peak memory."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.benchmarks.simulation import draw_grades, draw_table
from tests.benchmarks.timing import bench, seconds, with_memory
from tests.protocol.tables import mixed

MODELS = "ann4,tree,logistic,best-subset"
RUN = f"'t.csv', models='{MODELS}', balance='{{balance}}'"
COMMANDS = {
    "run": (f"run t.csv --models {MODELS} --balance {{balance}} --out a", f"evaluate({RUN}"),
    "--tune": (
        "run t.csv --models ann4,tree --balance none --tune --budget 3",
        "evaluate('t.csv', models='ann4,tree', balance='none', tune=True, budget=3",
    ),
    "report": ("report a --format html", "render('a', format='html'"),
    "check": ("check a", "check('a'"),
    "explore": ("explore t.csv", "explore('t.csv'"),
    "audit": (
        "audit t.csv --models gnb",
        "audit('t.csv', models='gnb'",
    ),
    "explain": ("explain a --trial logistic", "explain('a', 'logistic'"),
    "fit": ("fit a --trial tree --out m.zip", "fit('a', 'tree', out='n.zip'"),
    "predict": ("predict m.zip t.csv", "load_model('m.zip').predict('t.csv'"),
}


def wine_like(rows):
    random = np.random.default_rng(0)
    return draw_table(draw_grades(rows, random), random, noise=0.3).round(4)


def blobs(rows, columns, classes):
    random = np.random.default_rng(0)
    y, x = np.arange(rows) % classes, random.normal(size=(rows, columns))
    x[:, :8] += random.normal(size=(classes, 8))[y]
    return pd.DataFrame(x.round(4)).add_prefix("x").assign(quality=[f"c{label}" for label in y])


def shops(rows, count):
    table = blobs(rows, 8, 3)
    return table.assign(code=[f"k{n}" for n in np.random.default_rng(1).integers(0, count, rows)])


TABLES = {
    "200 rows": (lambda: wine_like(200), "none,smote"),
    "500,000 rows": (lambda: wine_like(500_000), "none"),  # SMOTE would make a million
    "500 columns": (lambda: blobs(600, 500, 3), "none,smote"),
    "50 classes": (lambda: blobs(2500, 11, 50), "none,smote"),
    "5,000 categories": (lambda: shops(20_000, 5000), "none,smote"),
}


@pytest.mark.parametrize("table", TABLES)
def test_every_command(table):
    make, balance = TABLES[table]
    make().to_csv("t.csv", index=False)
    print(f"\n{table}")
    for name, (words, call) in COMMANDS.items():
        quiet = name not in ("report", "predict")
        words, call = (each.format(balance=balance) for each in (words, call))
        line = with_memory(sys.executable, "-m", "bench", *words.split(), *["--quiet"] * quiet)
        python = with_memory(
            sys.executable, "-c", f"import wineeval; wineeval.{call}{', quiet=True' * quiet})"
        )
        shown = (f"{took:5.1f} s {peak:5.0f} MB" for took, peak in (line, python))
        print(f"{name:8}", "   Python ".join(shown), flush=True)
        assert python[0] < 2 * line[0] + 3


def test_memory_does_not_grow_with_the_number_of_trials():
    table = mixed(300_000)
    table.to_parquet("t.parquet")
    peaks = []
    for count in (4, 24):
        models = ",".join(f"m{number}=gnb" for number in range(count))
        words = f"run t.parquet --target y --models {models} --balance none,prior --quiet"
        peaks.append(with_memory(sys.executable, "-m", "bench", *words.split())[1])
    size = table.memory_usage(deep=True).sum() / 1e6
    print(f"\na table of {size:.0f} MB: {peaks[0]:.0f} MB for 8 trials, {peaks[1]:.0f} MB for 48")
    assert peaks[1] < 1.25 * peaks[0]
    assert peaks[1] <= 700


def test_a_suite_starts_up_once():
    models = "ann2,tree,logistic,lightgbm"
    for number in range(30):
        blobs(150 + 10 * number, 8, 3).to_csv(f"t{number}.csv", index=False)
    Path("s.toml").write_text("".join(f'[[table]]\ndata = "t{n}.csv"\n' for n in range(30)))
    together = seconds(bench, f"run --suite s.toml --models {models}")
    apart = sum(seconds(bench, f"run t{n}.csv --models {models}") for n in range(30))
    print(f"\n30 tables: {together:.1f} s as a suite, {apart:.1f} s as 30 runs")
    assert together < apart / 2
