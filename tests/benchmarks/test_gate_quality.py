"""How often the quality gate fires on reseeded models, and how often it sees a 5-point loss.

Repeats are fitted independently, so a run is put together from the repeats of several reseeded
ones.
"""

import random
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import wineeval
from wineeval.analysis.gate import compare_records
from wineeval.data.wine import load_wine
from wineeval.protocol.metrics import find_metric
from wineeval.protocol.outcome import Output
from wineeval.protocol.scoring import Predictions, Score, score

REPEATS, DRAWS, LOSS = 3, 300, 0.05
SEEDS = range(100, 105)  # the method was chosen on model seeds 0 to 9 of red wine
QUICK = {"models": "ann2,tree,forest,logistic", "set": {"forest.n_estimators": 30}}
SCENARIOS = {
    "red, 72 trials": ("red", {}, ("macro_f1", "accuracy")),
    "400 rows, 2 classes": (load_wine("white")[::12], QUICK | {"bins": 5}, ("macro_f1",)),
    "red, regression": ("red", QUICK | {"kind": "regress"}, ("r2",)),
}


def spoiled(predictions, metric, seed):
    """With as many answers swapped for other rows' as cost LOSS; None if no number does."""
    outcome, generator = predictions.outcome, np.random.default_rng(seed)
    answers = outcome.output.prediction
    order, others = generator.permutation(len(answers)), generator.permutation(answers)
    goal = metric.compute(outcome) - LOSS
    for count in range(0, len(answers), len(answers) // 200):
        worse = replace(outcome, output=Output(np.where(order < count, others, answers)))
        if metric.compute(worse) <= goal:
            return replace(predictions, outcome=worse)
    return None


def scores_by_repeat(runs, metric):
    """[trial key][spoiled or not][run][repeat]."""
    found = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    for number, run in enumerate(runs):
        for trial in (trial for trial in run.stored.record.trials if trial.ok):
            whole = run.stored.predictions(trial)
            for repeat in range(REPEATS):
                rows = whole.repeat == repeat
                places = (whole.repeat[rows], whole.fold[rows], whole.row[rows], whole.block[rows])
                part = Predictions(*places, whole.outcome.without_scores().take(rows))
                for lost, each in enumerate((part, spoiled(part, metric, (number, repeat)))):
                    found[trial.key][lost][number].append(
                        each and score(each, [metric])[metric.name]
                    )
    return found


def joined(parts):
    shifts = np.mean([np.multiply(part.shifts, part.unit) for part in parts], axis=0)
    folds = [fold for part in parts for fold in part.folds]
    return Score(np.mean([part.value for part in parts]), folds, shifts.tolist(), 1.0, 0.0)


def quality_rates(runs, name):
    record, draw = replace(runs[0].stored.record, sort=name), random.Random(0)
    scores = scores_by_repeat(runs, find_metric(name, record.data.target))
    can_lose = [k for k in scores if all(all(parts) for parts in scores[k][1].values())]

    def assembled(picks, lost=()):
        def one(key):
            return joined([scores[key][key in lost][run][repeat] for repeat, run in picks])

        trials = [replace(t, scores={name: one(t.key)}) for t in record.trials if t.ok]
        return replace(
            record, trials=trials, experiment=replace(record.experiment, repeats=len(picks))
        )

    for repeats in (1, REPEATS):
        seen = defaultdict(list)
        for _ in range(DRAWS):
            pairs = {
                r: draw.sample(range(len(runs)), 2) for r in draw.sample(range(REPEATS), repeats)
            }
            old, new = ([(r, pair[side]) for r, pair in pairs.items()] for side in (0, 1))
            base, victim = assembled(old), draw.choice(can_lose)
            model = [key for key in can_lose if key[0] == victim[0]]
            for title, lost in (
                ("false alarms", ()),
                ("a model's loss", model),
                ("a trial's", [victim]),
            ):
                seen[title].append(compare_records(base, assembled(new, lost)).regressed)
        yield {"metric": name, "repeats": repeats} | {k: np.mean(v) for k, v in seen.items()}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_false_alarms_and_losses_found(scenario):
    data, options, metrics = SCENARIOS[scenario]
    runs = [
        wineeval.evaluate(data, repeats=REPEATS, model_seed=s, quiet=True, **options) for s in SEEDS
    ]
    found = pd.DataFrame(row for name in metrics for row in quality_rates(runs, name))
    print(f"\n{scenario}\n{found.to_markdown(index=False)}")
    assert (found["false alarms"] <= 0.01).all()
    assert (found.query("repeats == @REPEATS")["a model's loss"] >= 0.95).all()
