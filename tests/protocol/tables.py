"""Small tables with a known truth, and the shortest way from one to folds."""

import numpy as np
import pandas as pd

from wineeval.data.dataset import load_dataset
from wineeval.experiment import FRAME, Experiment
from wineeval.protocol.folds import make_folds
from wineeval.protocol.leaks import honest_dataset
from wineeval.protocol.training import Source, Training


def posed(table, test=None, **options):
    """The experiment and its frames. A DataFrame's target is `y` unless one is named."""
    if isinstance(table, str):
        return Experiment(data=table, test=test, **options), {}
    options = {"target": "y", "test": None if test is None else FRAME, **options}
    return Experiment(data=FRAME, **options), {"data": table, "test": test}


def ask(table, **options):
    """The data set, with no search for leaks, and the experiment."""
    experiment, frames = posed(table, **options)
    return load_dataset(experiment, frames), experiment


def load(table, **options):
    return ask(table, **options)[0]


def split(table, **options):
    experiment, frames = posed(table, **options)
    data = honest_dataset(experiment, frames)
    return data, make_folds(data, experiment)


def training(data, rows=None, seed=0, **how):
    rows = np.arange(len(data.y)) if rows is None else rows
    return Training(Source(data, seed), (0, 0), rows, **how)


def noise(y, columns=3, seed=0, **more):
    x = np.random.default_rng([seed, 1]).normal(size=(len(y), columns))
    return pd.DataFrame(x).add_prefix("x").assign(y=y, **more)


def mixed(rows, blocks=1, seed=0):
    """Twelve columns a block, of every kind and some with gaps, and three uneven classes."""
    rng = np.random.default_rng(seed)
    columns = {}
    for block in range(blocks):
        drawn = {f"real{i}": rng.normal(size=rows).round(4) for i in range(4)} | {
            "skewed": rng.lognormal(size=rows).round(4),
            "gappy": np.where(rng.random(rows) < 0.1, np.nan, rng.random(rows).round(4)),
            "count": rng.poisson(4, rows),
            "age": rng.integers(18, 90, rows),
            "flag": rng.random(rows) < 0.3,
            "colour": rng.choice(["red", "green", "blue", None], rows),
            "town": np.char.add("t", rng.integers(0, 12, rows).astype(str)),
            "day": np.datetime64("2020-01-01") + rng.integers(0, 1500, rows).astype("m8[D]"),
        }
        columns |= {f"{name}_{block}" if block else name: value for name, value in drawn.items()}
    signal = columns["real0"] + rng.normal(size=rows)
    return pd.DataFrame(columns).assign(y=np.array(list("abc"))[np.digitize(signal, [0.7, 2])])


def drifting(rows=600, seed=0):
    """Features and a target that wander with the days, and have nothing to do with each other."""
    rng = np.random.default_rng(seed)
    walks = pd.DataFrame(rng.normal(size=(rows, 3)).cumsum(axis=0)).add_prefix("x")
    mood = np.cumsum(rng.random(rows) < 0.04) % 2
    return walks.assign(day=pd.date_range("2020-01-01", periods=rows), y=mood)
