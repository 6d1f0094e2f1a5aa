"""How often intervals hold the truth, what ties rule out, and how well the recommendation keeps
its word.

A trial's truth on a table is its score on fresh rows of the population, once fitted as `fit` would.
Its usual truth is the mean of that over all the tables.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed

from tests.benchmarks.simulation import draw_grades, draw_table, simulated
from wineeval.analysis.findings import effects
from wineeval.analysis.leaderboard import Board

TABLES, FRESH_ROWS = 100, 10_000
FIRST_SEED = 2000  # the methods were chosen on lower ones
CLASSES = {
    "models": "dummy,tree,gnb,logistic,forest",
    "balance": "none,weights,under,prior",
    "set": {"forest": {"n_estimators": 8}},
}
TWO = CLASSES | {"bins": "6", "metrics": "roc_auc"}
NUMBER = {"models": "dummy,tree,linear,svm,forest", "kind": "regress", "set": CLASSES["set"]}
# Rows, options, and the metrics to rank by.
SCENARIOS = {
    "6 classes, 1,600 rows": (1600, CLASSES, ("accuracy", "macro_f1")),
    "2 classes, 1,000 rows": (1000, TWO, ("macro_f1", "roc_auc")),
    "2 classes, 300 rows": (300, TWO, ("macro_f1", "roc_auc")),
    "Regression, 400 rows": (400, NUMBER, ("rmse", "r2")),
    "Noise, 300 rows": (300, TWO, ("macro_f1", "roc_auc")),
    "6 classes, a 20% holdout": (1600, CLASSES | {"holdout": 0.2}, ("accuracy", "macro_f1")),
    "Regression, 3 repeats": (400, NUMBER | {"repeats": 3}, ("rmse", "r2")),
}


def one_table(scenario, seed):
    rows, options, _ = SCENARIOS[scenario]
    random = np.random.default_rng(seed)
    while len(np.unique(grades := draw_grades(rows, random))) < 6 and rows > 1000:
        continue
    tables = [draw_table(each, random) for each in (grades, draw_grades(FRESH_ROWS, random))]
    if scenario.startswith("Noise"):
        tables = [t.assign(quality=random.permutation(t["quality"])) for t in tables]
    return simulated(*tables, **options)


def simulate(scenario):
    seeds = range(FIRST_SEED, FIRST_SEED + TABLES)
    return Parallel(-1)(delayed(one_table)(scenario, seed) for seed in seeds)


def rates(tables, metric):
    sign, seen = tables[0][0].metrics[metric].sign, defaultdict(list)
    usual = sign * pd.concat([true[metric] for _, true in tables], axis=1).mean(axis=1)
    for record, true in tables:
        board, true = Board(replace(record, sort=metric)), true[metric]
        advice, tied = board.recommendation, {t.name: board.is_tied(t) for t in board.ranked}
        aims = true if record.data.split == "holdout" else sign * usual
        ends = {t.name: board.interval(t, metric)[1:] for t in board.ranked if not t.is_dummy}
        seen["any trial covered"] += [low <= aims[k] <= high for k, (low, high) in ends.items()]
        seen["leader's bias"].append(board.value(board.ranked[0]) - true[board.ranked[0].name])
        seen["bias"].append(advice.expected - true[advice.trial])
        seen["coverage"].append(advice.low <= true[advice.trial] <= advice.high)
        seen["best kept"].append(tied[usual.idxmax()])
        behind = usual.index[(usual.max() - usual).between(0.05, 0.15)]
        seen["ruled out"] += [not tied[name] for name in behind]
        seen["beats dummy"].append(advice.beats_dummy)
        seen["cheaper offered"].append(bool(advice.cheaper))
        if advice.cheaper:
            seen["loses .05"].append(sign * (true[advice.trial] - true[advice.cheaper]) > 0.05)
        if found := effects(board, "balance"):
            gains = {name: _usual_gain(usual, name) for name in found}
            if gains["prior"] > 0.01:
                seen["prior's gain found"].append(found["prior"][0] > 0 and found["prior"][1])
            seen["balancing alarms"].append(_has_false_alarm(board, usual))
    return {name: np.mean(values or np.nan) for name, values in seen.items()}


def _usual_gain(usual, balance):
    names = [name for name in usual.index if name.endswith(f"/{balance}") and "dummy" not in name]
    return np.mean([usual[name] - usual[name.partition("/")[0]] for name in names])


def _has_false_alarm(board, usual):
    """Once each trial is moved by its truth, no balancing differs from `none`."""
    metric = board.record.sort
    sign = board.record.metrics[metric].sign
    moved = [
        replace(
            t,
            scores={metric: replace(t.scores[metric], value=board.value(t) - sign * usual[t.name])},
        )
        for t in board.ranked
    ]
    found = effects(Board(replace(board.record, trials=moved)), "balance")
    return any(is_clear for _, is_clear in found.values())


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_published_rates(scenario):
    tables = simulate(scenario)
    found = pd.DataFrame({metric: rates(tables, metric) for metric in SCENARIOS[scenario][2]})
    print("\n" + found.round(3).to_markdown())
    # Two standard errors below 95%, for this many tables.
    least = 0.95 - 2 * np.sqrt(0.95 * 0.05 / TABLES)
    assert (found.loc[["any trial covered", "coverage", "best kept"]] >= least).all(axis=None)
    assert (found.loc["bias"].abs() <= 0.015).all()
    if "1," in scenario:
        assert (found.loc["ruled out"] >= 0.5).all()
    if scenario.startswith("Noise"):
        assert (found.loc["beats dummy"] <= 1 - least).all()
