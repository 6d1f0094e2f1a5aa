"""Runs of cheap models on tables that change, as the gate would see them."""

from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pandas as pd

from tests.benchmarks.simulation import draw_grades, draw_table, fit_here
from wineeval.analysis.gate import compare_records
from wineeval.engine.reseeding import RESEEDS, further_folds
from wineeval.engine.setup import Supplied, resolve
from wineeval.engine.summary import summarise
from wineeval.experiment import FRAME, Experiment
from wineeval.protocol.scoring import score
from wineeval.store.record import MetricSummary, Record

ROWS = 1000
# The share of one model's answers that a bug swaps for other rows'.
SWAPPED = (0.15, 0.3)
FEW = {"models": "tree,logistic", "balance": "none,under"}
SCENARIOS = {
    "2 classes": FEW | {"bins": 5, "metrics": "recall,precision"},
    "2 classes, 3 repeats": FEW | {"bins": 5, "balance": "none", "repeats": 3},
    "6 classes": FEW,
    "a skewed number": {"models": "dummy,tree,linear", "kind": "regress"},
}
# The table's rows, among 1.5 x ROWS that were drawn.
VERSIONS = {
    "first": slice(0, ROWS),
    "one more row": slice(0, ROWS + 1),
    "10% more": slice(0, ROWS * 11 // 10),
    "50% more": slice(0, ROWS * 3 // 2),
    "25% replaced": slice(ROWS // 4, ROWS * 5 // 4),
}


def population(scenario, seed):
    random = np.random.default_rng(seed)
    grades = draw_grades(ROWS * 3 // 2, random)
    grades[ROWS // 2 : ROWS // 2 + 6] = range(3, 9)  # every version has every class
    table = draw_table(grades, random, noise=0.4)
    if scenario == "a skewed number":
        signal = 0.5 * table["alcohol"] - table["volatile acidity"]
        table["quality"] = np.exp(signal - 5 + random.normal(0, 0.3, len(table)))
    return table


def swapped(predictions, share, random):
    answers = predictions.outcome.output.prediction
    others = np.where(random.random(len(answers)) < share, random.permutation(answers), answers)
    return predictions.answered(replace(predictions.outcome.output, prediction=others))


def draws(scenario, table):
    """[seed]{share swapped: Record}. The first is the run itself, and the rest its reseeds."""
    pinned = {"positive": ">5"} if "bins" in SCENARIOS[scenario] else {}
    options = SCENARIOS[scenario] | pinned | {"group": "none", "time": "none"}
    experiment = Experiment(data=FRAME, **options)
    setup = resolve(experiment, Supplied({"data": pd.DataFrame(table).reset_index(drop=True)}))
    metrics = {metric.name: MetricSummary.of(metric) for metric in setup.metrics}
    empty = Record(experiment, summarise(setup), setup.sort.name, metrics, {})
    random, found = np.random.default_rng(0), []
    for number in range(RESEEDS + 1):
        folds = further_folds(setup, number, True) if number else setup.folds
        results = fit_here(replace(setup, folds=folds), setup.trials).values()
        records = {0: replace(empty, trials=[each.trial for each in results])}
        for share in SWAPPED:
            spoilt = [swapped(each.predictions, share, random) for each in results]
            trials = [
                replace(each.trial, digest="swapped", scores=score(predictions, setup.metrics))
                for each, predictions in zip(results, spoilt, strict=True)
            ]
            records[share] = replace(empty, trials=trials)
        found.append(records)
    return found


def with_bug(records, share, model):
    pairs = zip(records[0].trials, records[share].trials, strict=True)
    return replace(records[0], trials=[bad if bad.id.model == model else ok for ok, bad in pairs])


def checks(versions):
    """From the first version to each other one and back, with and without a bug in each model.

    Three draws of the old version serve as baselines.
    """
    pairs = [(old, new) for old, new in permutations(versions, 2) if "first" in (old, new)]
    for old, new in pairs:
        change = new if old == "first" or "replaced" in new else old.replace("more", "fewer")
        models = {trial.id.model for trial in versions[old][0][0].trials} - {"dummy"}
        for share, model in [(0, None), *product(SWAPPED, sorted(models))]:
            now, *more = (with_bug(records, share, model) for records in versions[new])
            seeds = {
                t.id: [each.trials[i].scores for each in more] for i, t in enumerate(now.trials)
            }
            for base in (records[0] for records in versions[old][: 1 if share else 3]):
                found = compare_records(base, now, reseed=lambda *_, seeds=seeds: seeds)
                sound, bad = (with_bug(versions[new][0], s, model).trials for s in (0, share))
                losses = [
                    abs(a.scores[name].value - b.scores[name].value)
                    for a, b in zip(sound, bad, strict=True)
                    for name in [base.sort if base.data.target.classes else "r2"]
                    if a.id.model == model
                ]
                yield {
                    "change": change,
                    "share": share,
                    "loss": np.mean(losses or [0]),
                    "check": found.regressed,
                    "compare": compare_records(base, now).regressed,
                    "doubted": any("seeds" in each.note for each in found.judgements),
                    "failed": [(j.trial, j.metric) for j in found.judgements if j.fails],
                }


def summary(found):
    parts = [
        found.pivot_table(["loss", "check", "compare"], by, "share")
        for by in ("scenario", "change")
    ]
    return pd.concat(parts).drop(columns=("loss", 0))
