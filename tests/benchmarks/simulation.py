"""Tables drawn from a known population, and trials fitted on them in this process."""

from dataclasses import replace

import numpy as np
import pandas as pd

from wineeval.data.wine import load_wine
from wineeval.engine.fitting import Context, FitJob, FoldResult, Unit, Work
from wineeval.engine.refit import formula_of
from wineeval.engine.schedule import Finished
from wineeval.engine.scorer import Scorer
from wineeval.engine.setup import Supplied, resolve
from wineeval.engine.summary import summarise
from wineeval.experiment import FRAME, Experiment
from wineeval.protocol.folds import Fold
from wineeval.protocol.outcome import Outcome
from wineeval.store.record import MetricSummary, Record

RED = load_wine("red")
FEATURES = RED.drop(columns="quality")


def draw_grades(rows, random):
    return random.choice(RED["quality"], rows)


def draw_table(grades, random, noise=0.7):
    """For each grade a red wine of it, blurred so that no two rows are alike."""
    x = np.empty((len(grades), FEATURES.shape[1]))
    for grade in np.unique(grades):
        x[grades == grade] = random.choice(
            FEATURES[RED["quality"] == grade], (grades == grade).sum()
        )
    x += noise * FEATURES.std().to_numpy() * random.normal(size=x.shape)
    return pd.DataFrame(x, columns=FEATURES.columns).assign(quality=grades)


def simulated(table, fresh, **options):
    """A run's record, and each trial's true scores: those on the fresh rows of the model that
    `fit` would save. For a holdout they are those of the one model that was fitted."""
    setup = resolve(Experiment(data=FRAME, **options), Supplied({"data": table}))
    data, rows = setup.data, np.arange(len(table))
    results = fit_here(setup, setup.trials)
    metrics = {metric.name: MetricSummary.of(metric) for metric in setup.metrics}
    trials = [result.trial for result in results.values()]
    record = Record(setup.experiment, summarise(setup), setup.sort.name, metrics, {}, trials)

    train = setup.folds[0].train if setup.experiment.holdout else rows
    coded, truth = data.schema.code(fresh), _coded_target(fresh, setup)
    refits = fit_here(
        replace(setup, folds=[Fold(-1, 0, train, rows[:1])], metrics=[]),
        {source for trial in setup.trials for source in setup.derivation(trial).sources},
        lambda fitted, *_: fitted.predictor.predict(coded, data.schema),
    )
    true = {}
    for trial in setup.trials:
        answers = formula_of(None, setup, trial, trials).answer(lambda fit: refits[fit].probed[0])
        outcome = Outcome.of(data.target, truth, answers)
        true[trial.name] = {metric.name: metric.compute(outcome) for metric in setup.metrics}
    return record, pd.DataFrame(true).T


def fit_here(setup, trials, probe=None):
    context, scorer, results = Context(Work(setup, probe=probe)), Scorer(setup), {}
    for trial in sorted(trials, key=lambda t: setup.derivation(t).sources != (t,)):
        if (sources := setup.derivation(trial).sources) != (trial,):
            results[trial] = scorer.derived(trial, [results[source] for source in sources])
            continue
        messages, units = [], tuple(Unit(trial, fold) for fold in range(len(setup.folds)))
        FitJob(units, 0).run(context, messages.append)
        folds = [message for message in messages if isinstance(message, FoldResult)]
        results[trial] = scorer.of_folds(Finished(trial, folds=folds))
    return results


def _coded_target(table, setup):
    grades = table["quality"].to_numpy()
    if setup.experiment.bins:
        return np.digitize(grades, setup.experiment.bins, right=True)
    return grades - grades.min() if setup.data.target.classes else grades.astype(float)
