"""Whether the model that `fit` saves keeps the recommendation's word, with a blend and in a race.

Its truth is its score on fresh rows of the population.
"""

from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed
from sklearn.metrics import f1_score, r2_score, roc_auc_score

import wineeval
from tests.benchmarks.simulation import draw_grades, draw_table

SEEDS, FRESH_ROWS = range(4000, 4100), 10_000  # the methods were chosen on lower seeds
MODELS = "dummy,ann2,tree,gnb,logistic,forest"
CLASSES = {"models": MODELS, "balance": "none,weights,under,prior"}
BLENDED = {"models": f"{MODELS},blend"}
TWO, AUC = CLASSES | {"bins": 6, "positive": ">6"}, {"sort": "roc_auc"}
NUMBER = {"kind": "regress", "sort": "r2", "models": "dummy,ann2,tree,linear,svm,forest,blend"}
RACE = {"race": True}
SCENARIOS = {
    "blend, 2 classes, 1,000 rows": (1000, TWO | BLENDED | AUC),
    "blend, 2 classes, 300 rows": (300, TWO | BLENDED),
    "race, 2 classes, 300 rows": (300, TWO | RACE),
    "race, blend, 6 classes, 1,600 rows": (1600, CLASSES | BLENDED | RACE),
    "race, blend, regression, 400 rows": (400, NUMBER | RACE),
    "race, every balancing, 600 rows": (600, TWO | AUC | RACE | {"balance": None}),
    "race, noise, 300 rows": (300, TWO | AUC | RACE),
    "race, blend, noise, 300 rows": (300, TWO | BLENDED | AUC | RACE),
}


def one_table(scenario, seed):
    (rows, options), random = SCENARIOS[scenario], np.random.default_rng(seed)
    while len(np.unique(grades := draw_grades(rows, random))) < 6 and rows > 1000:
        continue
    table, fresh = (draw_table(each, random) for each in (grades, draw_grades(FRESH_ROWS, random)))
    if "noise" in scenario:
        table, fresh = (t.assign(quality=random.permutation(t["quality"])) for t in (table, fresh))
    settings = {"forest.n_estimators": 8}
    with TemporaryDirectory() as out:
        run = wineeval.evaluate(table, **options, set=settings, out=out, jobs=1, quiet=True)
        answers = wineeval.fit(run, jobs=1, quiet=True).predict(fresh, quiet=True)
    advice, truth, labels = run.recommendation(), fresh["quality"], answers["prediction"]
    if "bins" in options:
        truth, labels = truth > 6, labels == ">6"
    if advice.metric == "roc_auc":
        true = roc_auc_score(truth, answers["p_>6"])
    elif advice.metric == "r2":
        true = r2_score(truth, labels)
    else:
        true = f1_score(truth, labels, average="macro")
    return {
        "leader's bias": run.leaderboard()[advice.metric][0] - true,
        "bias": advice.expected - true,
        "coverage": advice.low <= true <= advice.high,
        "blend picked": advice.trial == "blend",
        "beats dummy": advice.beats_dummy,
    }


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_bias_and_coverage(scenario):
    tables = pd.DataFrame(Parallel(-1)(delayed(one_table)(scenario, seed) for seed in SEEDS))
    found = tables.mean()
    print(f"\n{scenario}: {found.round(3).to_dict()}, bias known to {tables['bias'].sem():.3f}")
    assert abs(found["bias"]) <= 0.015
    assert found["coverage"] >= 0.95 - 2 * np.sqrt(0.95 * 0.05 / len(SEEDS))
