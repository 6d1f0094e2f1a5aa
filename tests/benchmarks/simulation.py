"""Tables drawn from a known population, and trials fitted on them in this process."""

from dataclasses import replace

import numpy as np
import pandas as pd

from wineeval.data.wine import load_wine
from wineeval.engine.briefing import summarise
from wineeval.engine.fitting import Context, FitJob, FoldResult
from wineeval.engine.plan import Supplied, load_data, make_plan, plan_metrics, trial_keys
from wineeval.engine.scheduler import Finished
from wineeval.engine.trials import Scorer, fitted_key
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
    experiment = Experiment(data=FRAME, **options)
    supplied = Supplied({"data": table})
    data, folds = load_data(experiment, supplied)
    plan = replace(make_plan(experiment, supplied, data, folds), probe=probe)
    context, scorer = Context(plan), Scorer(plan, plan_metrics(experiment, data))
    keys, trials, probed = trial_keys(experiment, data), {}, {}
    for key in dict.fromkeys(map(fitted_key, keys)):
        messages = []
        FitJob(tuple((key, fold) for fold in range(len(folds))), 0).run(context, messages.append)
        results = [message for message in messages if isinstance(message, FoldResult)]
        for trial, _, _ in scorer.with_derived(
            scorer.of_folds(Finished(key, folds=results)), set(keys)
        ):
            trials[trial.name], probed[trial.name] = trial, results[0].probed
    return summarise(data, folds, experiment), trials, probed
