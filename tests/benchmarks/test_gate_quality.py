"""How often the quality gate fires on reseeded models, and how often it sees a 5-point loss.

Repeats are fitted independently, so a run is put together from the repeats of several reseeded
ones.
"""

import random
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr, ndtri

import wineeval
from wineeval.analysis.gate import compare_records
from wineeval.data.wine import load_wine
from wineeval.engine.reseeding import RESEEDS
from wineeval.protocol.metrics import find_metric
from wineeval.protocol.scoring import Predictions, Score, score

REPEATS, DRAWS, LOSS = 3, 200, 0.05
FIRST_SEED = 100  # the method was chosen on model seeds 0 to 9
QUICK = {"models": "ann2,tree,forest,logistic", "set": {"forest.n_estimators": 10}}
SCENARIOS = {
    "red, 6 classes": (
        "red",
        {"models": "ann2,tree,logistic", "balance": "none,over,under,prior"},
        "macro_f1",
    ),
    "400 rows, 2 classes": (load_wine("white")[::12], QUICK | {"bins": 5}, "macro_f1"),
    "red, regression": ("red", QUICK | {"kind": "regress"}, "r2"),
}


def spoiled(predictions, metric, seed):
    """With as many answers swapped for other rows' as cost LOSS; None if no number does."""
    outcome, generator = predictions.outcome, np.random.default_rng(seed)
    answers = outcome.output.prediction
    order, others = generator.permutation(len(answers)), generator.permutation(answers)
    goal = metric.compute(outcome) - LOSS
    for count in range(0, len(answers), len(answers) // 200):
        swapped = replace(outcome.output, prediction=np.where(order < count, others, answers))
        worse = replace(outcome, output=swapped)
        if metric.compute(worse) <= goal:
            return replace(predictions, outcome=worse)
    return None


def scores_by_repeat(runs, metric):
    """[trial key][spoiled or not][run][repeat][metric]."""
    metrics = [find_metric(name, runs[0].data.target) for name in runs[0].metrics]
    found = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for number, run in enumerate(runs):
        for trial in (trial for trial in run.trials if trial.ok):
            whole = run.predictions_of(trial)
            for repeat in range(REPEATS):
                rows = whole.repeat == repeat
                places = (whole.repeat[rows], whole.fold[rows], whole.row[rows], whole.block[rows])
                part = Predictions(*places, whole.of_repeat(repeat))
                for lost, each in enumerate((part, spoiled(part, metric, repeat))):
                    found[trial.id][lost][number].append(each and score(each, metrics))
    return found


def joined(parts):
    shifts = np.mean([np.multiply(part.shifts, part.unit) for part in parts], axis=0)
    folds = [fold for part in parts for fold in part.folds]
    value, grain = np.mean([(part.value, part.grain) for part in parts], axis=0)
    return Score(value, folds, shifts.tolist(), 1.0, grain)


def ceiling(scores, keys, repeats, name):
    """The share of single trials' losses that a gate with 1% false alarms would find if it knew
    every trial's spread and the new code's true score. The baseline's own luck is what is left."""
    values = [
        [[part[name].value for part in run] for run in scores[key][0].values()] for key in keys
    ]
    spreads = np.sqrt(np.var(values, axis=1, ddof=1).mean(axis=1) / repeats)
    return ndtr(LOSS / np.maximum(spreads, 1e-9) + ndtri(0.01 / len(scores))).mean()


def quality_rates(runs, name):
    record, draw = replace(runs[0], sort=name), random.Random(0)
    scores = scores_by_repeat(runs, find_metric(name, record.data.target))
    can_lose = [k for k in scores if all(all(parts) for parts in scores[k][1].values())]

    @cache
    def one(key, picks, is_lost):
        parts = [scores[key][is_lost][run][repeat] for repeat, run in picks]
        return {metric: joined([part[metric] for part in parts]) for metric in record.metrics}

    def assembled(picks, lost=()):
        trials = [
            replace(t, digest=str(picks), scores=one(t.id, picks, t.id in lost))
            for t in record.trials
            if t.ok
        ]
        return replace(
            record, trials=trials, experiment=replace(record.experiment, repeats=len(picks))
        )

    def reseed(more, lost, keys, new_folds):
        return {key: [one(key, picks, key in lost) for picks in more] for key in keys}

    for repeats in (1, REPEATS):
        seen = defaultdict(list)
        for _ in range(DRAWS):
            chosen = draw.sample(range(REPEATS), repeats)
            orders = [
                [(r, run) for run in draw.sample(range(len(runs)), RESEEDS + 2)] for r in chosen
            ]
            old, new, *more = zip(*orders, strict=True)
            base, victim = assembled(old), draw.choice(can_lose)
            model = [key for key in can_lose if key.model == victim.model]
            for title, lost in {"false": (), "model": model, "trial": [victim]}.items():
                now = assembled(new, lost)
                seen["compare", title].append(compare_records(base, now).regressed)
                checked = compare_records(base, now, reseed=partial(reseed, more, lost))
                seen["check", title].append(checked.regressed)
        rates = {" ".join(title): np.mean(found) for title, found in sorted(seen.items())}
        best = ceiling(scores, can_lose, repeats, name)
        yield {
            "trials": len(scores),
            "metrics": len(record.metrics),
            "repeats": repeats,
            **rates,
            "ceiling": best,
        }


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_false_alarms_and_losses_found(scenario):
    data, options, metric = SCENARIOS[scenario]
    seeds = range(FIRST_SEED, FIRST_SEED + (50 if metric == "r2" else 10))  # its runs are quick
    runs = [
        wineeval.evaluate(data, repeats=REPEATS, model_seed=s, quiet=True, **options) for s in seeds
    ]
    found = pd.DataFrame(quality_rates(runs, metric))
    print(f"\n{scenario}\n{found.to_markdown(index=False, floatfmt='.3f')}")
    assert (found[["check false", "compare false"]] <= 0.01).all(axis=None)
    assert (found.query("repeats == @REPEATS")["check model"] >= 0.95).all()


def test_false_alarms_of_real_checks():
    """Nothing is assembled: each check has seeds of its own, and is the next baseline."""
    options = QUICK | {"balance": "none,over,prior", "quiet": True}
    base, alarms, doubts = wineeval.evaluate(load_wine("white")[5::10], **options), 0, 0
    for seed in range(1000, 11_000, 100):
        verdict = wineeval.check(base, model_seed=seed, quiet=True)
        base, alarms = verdict.run, alarms + verdict.regressed
        doubts += verdict.table()["note"].str.contains("seeds").any()
    print(f"\n100 real checks: {alarms} false alarms; {doubts} reseeded a trial")
    assert alarms <= 1
