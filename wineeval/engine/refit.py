"""A trial fitted on all rows, ready to be saved."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from wineeval.data.shuffle import seed_for
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.setup import Setup
from wineeval.errors import InputError
from wineeval.experiment import FRAME, Experiment, Reading
from wineeval.models.model import Fitted
from wineeval.models.plain.forms import plain_form
from wineeval.models.predictor import Predictor
from wineeval.protocol.costs import by_label
from wineeval.protocol.folds import Fold, k_fold
from wineeval.protocol.rules import Formula
from wineeval.protocol.trial_id import TrialId
from wineeval.store.provenance import provenance
from wineeval.store.record import Record
from wineeval.store.saved.model import Saved
from wineeval.store.trial import Trial

BLEND_FOLDS = 5
# Past this a mean of fold models gains too little for five times the time and the size.
MOST_ROWS_IN_FOLD_MODELS = 10_000


def drawn_on(record: Record, trial: TrialId) -> list[TrialId]:
    """The stored trials whose models must be set up again to refit this one."""
    [rule] = (each.rule for each in record.trials if each.id == trial)
    models = {term.source.model for term in rule.terms} if rule else {trial.model}
    return [each.id for each in record.trials if each.id.model in models]


def formula_of(
    evaluator: Evaluator, setup: Setup, trial: TrialId, stored: Iterable[Trial] = ()
) -> Formula:
    """With the rules that the `stored` trials learned; where they have none, it learns them."""
    rules, derivation = {t.id: t.rule for t in stored if t.rule}, setup.derivation(trial)
    if not derivation.learns and derivation.sources != (trial,):
        return formula_of(evaluator, setup, derivation.sources[0], stored)
    if trial not in rules and derivation.learns:
        wanted, folds = [*dict.fromkeys([trial, *derivation.sources])], _folds(setup)
        for result in evaluator.run(replace(setup, metrics=[]), wanted, folds):
            if (found := result.trial).rule:
                rules[found.id] = found.rule
            elif found.id == trial:
                raise InputError(
                    f"{trial.model} could not be fitted ({found.status}): {found.note}"
                )
    used = [trial, *(term.source for term in rules[trial].terms)] if trial in rules else []
    return Formula(trial, {each: rules[each] for each in used if each in rules})


def refitted(
    evaluator: Evaluator, setup: Setup, trial: TrialId, stored: Iterable[Trial] = ()
) -> Saved:
    """A blend's members are each the mean of their fold models, which does better than one fit,
    unless that is a mean already. In time, no fold model would have seen the latest rows."""
    data, formula = setup.data, formula_of(evaluator, setup, trial, stored)
    by_folds = []
    is_small = len(data.y) <= MOST_ROWS_IN_FOLD_MODELS
    if setup.specs[trial.model].blends and is_small and data.time is None:
        by_folds = [fit for fit in formula.fits() if not setup.specs[fit.model].model.is_a_mean]
    whole, rows = [fit for fit in formula.fits() if fit not in by_folds], np.arange(len(data.y))
    fits = evaluator.predictors(setup, whole, [rows], f"{trial.model} on all rows", _as_saved)
    if by_folds:
        trains = [fold.train for fold in _folds(setup)]
        fits |= evaluator.predictors(
            setup, by_folds, trains, f"{trial.model} on each fold", _as_saved
        )
    is_handed = any(predictors[0].handover for predictors in fits.values())
    about = {"trial": trial.name, "data": data.name, "rows": len(data.y), **provenance(1)}
    experiment = _settled(setup)
    if is_handed and data.own and any(c.role != "feature" for c in data.own.columns):
        # It may ask for a column that is left out, or count on its place.
        experiment = replace(experiment, features=("*", *experiment.features))
        about["columns"] = [column.name for column in data.own.columns]
    about |= {"id": vars(trial), "experiment": asdict(experiment)}
    return Saved(data.schema, data.target, fits, formula, about)


def _as_saved(fitted: Fitted) -> Predictor:
    """Before it leaves its worker, since a forest's plain form is a third of the size."""
    if fitted.outside:
        return fitted.predictor
    return replace(fitted.predictor, estimator=plain_form(fitted.predictor.estimator))


def _folds(setup: Setup) -> list[Fold]:
    """Of all the rows, however the run was split."""
    rows, seed = np.arange(len(setup.data.y)), seed_for(setup.experiment.seed, "folds", 0)
    splits = enumerate(k_fold(setup.data, rows, BLEND_FOLDS, seed))
    folds = [Fold(0, n, train, test) for n, (train, test) in splits if len(train) > 1 and len(test)]
    return folds or setup.folds


def _settled(setup: Setup) -> Experiment:
    """What fits the same model on other rows from memory, with nothing left to decide."""
    data = setup.data
    unset: dict[str, Any] = dict.fromkeys(
        [*Reading.names(), "test", "holdout", "cv", "drop", "metrics"]
    )
    return replace(
        setup.experiment,
        **unset,
        data=FRAME,
        costs=by_label(data.target),
        target=data.target.name,
        kind=data.target.kind,
        features=tuple(data.schema.names),
        group=data.group_column or "none",
        time=data.time_column or "none",
        copies="split" if data.copies == "none" else data.copies,
    )
