"""A trial fitted on all rows, ready to be saved."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from wineeval.engine.evaluator import Evaluator
from wineeval.engine.setup import Setup
from wineeval.experiment import FRAME, Experiment, Reading
from wineeval.models.plain.forms import plain_form
from wineeval.protocol.derived import Rule
from wineeval.protocol.trial_id import TrialId
from wineeval.store.provenance import provenance
from wineeval.store.saved.model import Saved


def refitted(evaluator: Evaluator, setup: Setup, trial: TrialId) -> Saved:
    data, predictor = setup.data, evaluator.on_all_rows(setup, trial)
    if not setup.specs[trial.model].model.outside:
        predictor = replace(predictor, estimator=plain_form(predictor.estimator))
    rule = setup.derivation(trial).learn(data, np.arange(len(data.y)))
    balance = "none" if type(rule) is Rule else trial.balance
    about = {"trial": trial.name, "data": data.name, "rows": len(data.y), **provenance(1)}
    experiment = _settled(setup)
    if predictor.handover and data.own and any(c.role != "feature" for c in data.own.columns):
        # It may ask for a column that is left out, or count on its place.
        experiment = replace(experiment, features=("*", *experiment.features))
        about["columns"] = [column.name for column in data.own.columns]
    about |= {"id": vars(trial), "experiment": asdict(experiment)}
    return Saved(data.schema, data.target, predictor, balance, rule.counts, about)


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
        target=data.target.name,
        kind=data.target.kind,
        features=tuple(data.schema.names),
        group=data.group_column or "none",
        time=data.time_column or "none",
        copies="split" if data.copies == "none" else data.copies,
    )
