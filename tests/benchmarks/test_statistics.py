"""How often the intervals hold the truth, and how often equal models are told apart.

The truth is each model's score on fresh rows of the population, pooled over all drawn tables.
"""

from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed

from tests.benchmarks.simulation import draw_grades, draw_table, fit_here
from wineeval.analysis.uncertainty import half_width, told_apart
from wineeval.protocol.metrics import find_metric
from wineeval.protocol.outcome import Outcome, Output

TABLES, FRESH_ROWS, EQUALS = 300, 2000, 8
SMALL_FOREST = {"forest": {"n_estimators": 8}}
CLASSES = {"models": "tree,gnb,logistic,forest", "balance": "none,weights,under", "set": SMALL_FOREST}
SCENARIOS = {
    "6 classes, 1,600 rows": (1600, CLASSES, ("accuracy", "macro_f1", "point_auc")),
    "2 classes, 300 rows": (300, CLASSES | {"bins": "6"}, ("accuracy", "macro_f1", "point_auc")),
    "6 classes, 20% holdout": (1600, CLASSES | {"holdout": 0.2}, ("accuracy", "macro_f1")),
    "regression, 3 repeats": (
        400,
        {"models": "tree,linear,svm", "kind": "regress", "repeats": 3},
        ("rmse", "mae", "r2"),
    ),
}


def one_table(scenario, seed):
    rows, options, _ = SCENARIOS[scenario]
    random = np.random.default_rng(seed)
    while len(np.unique(grades := draw_grades(rows, random))) < 6 and rows > 1000:
        continue
    fresh = draw_table(draw_grades(FRESH_ROWS, random), random)

    def on_fresh_rows(fitted, fold, data):
        if fold.repeat == fold.number == 0:
            return fitted.predictor.predict(data.schema.code(fresh), data.schema).prediction
        return None

    summary, trials, answers = fit_here(draw_table(grades, random), on_fresh_rows, **options)
    # Equal by symmetry: one model, on independent descriptions of the same rows.
    model = options["models"].split(",")[seed % 3]
    balance = ("none", "weights", "under")[seed // 3 % 3] if "balance" in options else "none"
    alone = options | {"models": model, "balance": balance, "set": {}}
    equals = [
        next(iter(fit_here(draw_table(grades, random), **alone)[1].values())) for _ in range(EQUALS)
    ]
    truth = fresh["quality"].to_numpy()
    if summary.target.classes:
        truth = 1 * (truth > 6) if "bins" in options else truth - 3
    return summary, trials, equals, truth, answers


def simulate(scenario):
    return Parallel(-1)(delayed(one_table)(scenario, seed) for seed in range(TABLES))


def rates(scenario, tables):
    target, rows = tables[0][0].target, []
    truth = np.concatenate([table[3] for table in tables])
    outcomes = {
        name: Outcome.of(target, truth, Output(np.concatenate([t[4][name] for t in tables])))
        for name in tables[0][1]
    }
    for name in SCENARIOS[scenario][2]:
        metric = find_metric(name, target)
        true = {trial: metric.compute(outcome) for trial, outcome in outcomes.items()}
        gaps = np.abs(np.subtract.outer(*[list(true.values())] * 2))
        covered, alarms, found = defaultdict(list), [], []
        for summary, trials, equals, _, _ in tables:
            for trial, value in true.items():
                score = trials[trial].scores[name]
                covered[trial].append(abs(score.value - value) <= half_width(score, summary))
            scores = [trial.scores[name] for trial in equals]
            best = np.argmax([metric.sign * score.value for score in scores])
            alarms.append(told_apart(scores, summary)[best].any())
            apart = told_apart([trials[trial].scores[name] for trial in true], summary)
            found += apart[(gaps >= 0.05) & (gaps < 0.1)].tolist()
        each = [np.mean(hits) for hits in covered.values()]
        rows.append((scenario, name, np.mean(each), min(each), np.mean(alarms), np.mean(found or np.nan)))
    columns = ["tables", "metric", "coverage", "lowest", "false alarms", "gaps of .05-.10 found"]
    return pd.DataFrame(rows, columns=columns)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_coverage_and_false_alarms(scenario):
    found = rates(scenario, simulate(scenario))
    print("\n" + found.round(3).to_markdown(index=False))
    assert (found["coverage"] >= 0.93).all()
    assert (found["false alarms"] <= 0.07).all()
