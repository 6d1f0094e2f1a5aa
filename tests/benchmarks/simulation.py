"""Tables drawn from a known population, and trials fitted on them in this process."""

import numpy as np
import pandas as pd

from wineeval.data.wine import load_wine
from wineeval.engine.fitting import Context, FitJob, FoldResult, Unit, Work
from wineeval.engine.schedule import Finished
from wineeval.engine.scorer import Scorer
from wineeval.engine.setup import Supplied, resolve
from wineeval.engine.summary import summarise
from wineeval.experiment import FRAME, Experiment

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


def fit_here(table, probe=None, **options):
    """The data's summary, each trial by name, and what the probe gave on each first fold."""
    setup = resolve(Experiment(data=FRAME, **options), Supplied({"data": table}))
    context, scorer, results = Context(Work(setup, probe=probe)), Scorer(setup), {}
    for trial in sorted(setup.trials, key=lambda t: setup.derivation(t).sources != (t,)):
        if (sources := setup.derivation(trial).sources) != (trial,):
            results[trial] = scorer.derived(trial, [results[source] for source in sources])
            continue
        messages, units = [], tuple(Unit(trial, fold) for fold in range(len(setup.folds)))
        FitJob(units, 0).run(context, messages.append)
        folds = [message for message in messages if isinstance(message, FoldResult)]
        results[trial] = scorer.of_folds(Finished(trial, folds=folds))
    trials = {trial.name: result.trial for trial, result in results.items()}
    return summarise(setup), trials, {t.name: result.probed[0] for t, result in results.items()}
