"""Fitting a stored run's trial again, with today's code and the same data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.engine.briefing import summarise
from wineeval.engine.card import on_device
from wineeval.engine.fitting import FoldResult
from wineeval.engine.listener import Listener
from wineeval.engine.plan import Plan, Supplied, load_data, make_plan
from wineeval.engine.running import require_same_data
from wineeval.engine.trials import fit_once
from wineeval.experiment import Execution, Experiment
from wineeval.models.model import Fitted
from wineeval.models.predictor import Predictor
from wineeval.protocol.folds import Fold
from wineeval.protocol.metrics import Metric, find_metric
from wineeval.store.record import Key, Record


@dataclass(frozen=True)
class Refit:
    """A plan for some labels of a stored run, whose data it has verified."""

    plan: Plan
    metric: Metric
    execution: Execution
    listener: Listener

    @classmethod
    def of(
        cls,
        record: Record,
        experiment: Experiment,
        labels: list[str],
        supplied: Supplied,
        execution: Execution,
        listener: Listener,
    ) -> Refit:
        data, folds = load_data(experiment, supplied)
        require_same_data(record, summarise(data, folds, experiment))
        plan = make_plan(experiment, supplied, data, folds, labels)
        plan = on_device(plan, execution.device, not execution.cluster)
        return cls(plan, find_metric(record.sort, data.target), execution, listener)

    def folds(self, key: Key, folds: list[Fold], probe: Any, title: str) -> list[FoldResult]:
        plan = replace(self.plan, folds=folds, probe=probe)
        return fit_once(plan, key, self.execution, self.listener, title).folds

    def on_all_rows(self, key: Key) -> Predictor:
        rows = np.arange(len(self.plan.data.y))
        everything = [Fold(-1, 0, rows, rows[:1])]
        return self.folds(key, everything, _keep_predictor, f"{key[0]} on all rows")[0].probed


def _keep_predictor(fitted: Fitted, fold: Fold, data: Dataset) -> Predictor:
    return fitted.predictor
