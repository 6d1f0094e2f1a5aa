"""How often `--gate speed` fires on unchanged code, and on the same times stretched."""

from dataclasses import replace
from itertools import permutations

import numpy as np

import wineeval
from wineeval.analysis.slowdown import stored_slowdowns


def slowed(record, factor):
    def slow(trial):
        times = {name: np.multiply(trial.fits[name], factor) for name in ("fit_s", "predict_s")}
        return replace(trial, fits=trial.fits | {name: list(v) for name, v in times.items()})

    return replace(record, trials=[slow(trial) for trial in record.trials if trial.ok])


def test_rates():
    pairs = list(permutations([wineeval.evaluate(quiet=True) for _ in range(5)], 2))
    shares = {}
    for factor in (1, 1.3, 1.5):
        found = [stored_slowdowns(old, slowed(new, factor), None).values() for old, new in pairs]
        models = [each.is_real for verdicts in found for each in verdicts]
        tables = sum(any(each.is_real for each in verdicts) for verdicts in found)
        print(f"\nx{factor}: {sum(models)} of {len(models)} models, {tables} of {len(pairs)} runs")
        shares[factor] = np.mean(models)
    assert shares[1] <= 0.05
    assert shares[1.5] >= 0.9
