"""How often the intervals hold the truth, and how often equal models are told apart.

The truth is each model's score on fresh rows of the population, pooled over all drawn tables; for a
holdout, the score of the one model that was fitted. False alarms are counted in two ways: among the
table's own trials once each is moved by its truth, and among models that are equal by symmetry.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from joblib import Parallel, delayed

from tests.benchmarks.simulation import draw_grades, draw_table, fit_here
from wineeval.analysis.uncertainty import half_width, told_apart
from wineeval.protocol.derived import ByPrior
from wineeval.protocol.metrics import find_metric
from wineeval.protocol.outcome import Outcome, Output

TABLES, FRESH_ROWS, EQUALS = 300, 2000, 8
FIRST_SEED = 1000  # the method was chosen on seeds 0 to 299
SMALL_FOREST = {"forest": {"n_estimators": 8}}
CLASSES = {
    "models": "tree,gnb,logistic,forest",
    "balance": "none,weights,under,prior",
    "set": SMALL_FOREST,
}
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
    fresh = draw_table(
        draw_grades(FRESH_ROWS * (10 if "holdout" in options else 1), random), random
    )

    def on_fresh_rows(fitted, fold, data):
        if fold.repeat == fold.number == 0:
            output = fitted.predictor.predict(data.schema.code(fresh), data.schema)
            counts = np.bincount(
                data.target.levels(data.y)[fold.train], minlength=data.target.n_classes
            )
            return {"none": output.prediction} | (
                {"prior": ByPrior(counts).apply([output]).prediction} if data.target.classes else {}
            )
        return None

    summary, trials, answers = fit_here(draw_table(grades, random), on_fresh_rows, **options)
    answers = {
        name: answers[name]["prior" if trial.id.balance == "prior" else "none"]
        for name, trial in trials.items()
    }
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
    return Parallel(-1)(
        delayed(one_table)(scenario, seed) for seed in range(FIRST_SEED, FIRST_SEED + TABLES)
    )


def true_scores(tables, metric):
    def on(rows, name):
        truth, answers = (
            np.concatenate(v) for v in zip(*((t[3], t[4][name]) for t in rows), strict=True)
        )
        return metric.compute(Outcome.of(tables[0][0].target, truth, Output(answers)))

    if tables[0][0].split == "holdout":
        return [np.array([on([table], name) for name in table[1]]) for table in tables]
    return [np.array([on(tables, name) for name in tables[0][1]])] * len(tables)


def any_is_told_from_the_best(trials, metric, summary):
    best = np.argmax([metric.sign * trial.scores[metric.name].value for trial in trials])
    return told_apart(trials, metric.name, summary)[best].any()


def rates(scenario, tables):
    rows = []
    for name in SCENARIOS[scenario][2]:
        metric, seen = find_metric(name, tables[0][0].target), defaultdict(list)
        for (summary, named, equals, _, _), true in zip(
            tables, true_scores(tables, metric), strict=True
        ):
            trials = list(named.values())
            errors = np.array([trial.scores[name].value for trial in trials]) - true
            moved = [
                replace(trial, scores={name: replace(trial.scores[name], value=error)})
                for trial, error in zip(trials, errors, strict=True)
            ]
            gaps = np.abs(np.subtract.outer(true, true))
            seen["coverage"].append(abs(errors) <= [half_width(t, name, summary) for t in trials])
            seen["alarms, moved"].append(any_is_told_from_the_best(moved, metric, summary))
            seen["alarms, symmetric"].append(any_is_told_from_the_best(equals, metric, summary))
            seen["gaps found"] += told_apart(trials, name, summary)[
                (gaps >= 0.05) & (gaps < 0.15)
            ].tolist()
        means = {key: np.mean(values or np.nan) for key, values in seen.items()}
        lowest = np.mean(seen["coverage"], axis=0).min()
        rows.append({"tables": scenario, "metric": name, **means, "lowest coverage": lowest})
    return pd.DataFrame(rows)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_coverage_and_false_alarms(scenario):
    found = rates(scenario, simulate(scenario))
    print("\n" + found.round(3).to_markdown(index=False))
    assert (found["coverage"] >= 0.93).all()
    assert (found["alarms, moved"] <= 0.07).all()
