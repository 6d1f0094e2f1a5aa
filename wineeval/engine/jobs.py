"""Packing folds into jobs, so that stacks are full and no core idles at the end."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from wineeval.engine.fitting import FitJob, Unit
from wineeval.engine.setup import Setup
from wineeval.protocol.prepare import prepared_width
from wineeval.protocol.trial_id import TrialId

# Shorter work is joined, or messages would cost more than fits.
_LEAST_JOB_SECONDS = 0.15
_FIT_OVERHEAD_SECONDS = 0.003


@dataclass
class Queues:
    """`special` jobs need torch or the card, so they go to the first `special_slots` workers."""

    special: list[FitJob]
    plain: list[FitJob]
    special_slots: int

    def next_for(self, slot: int, on_card: bool) -> FitJob | None:
        if slot < self.special_slots:
            order = [self.special, self.plain]
        else:
            order = [self.plain] if on_card else [self.plain, self.special]
        return next((queue.pop(0) for queue in order if queue), None)


def fold_costs(setup: Setup, trials: list[TrialId]) -> dict[TrialId, float]:
    """Roughly the seconds that one fold of each trial takes."""
    columns = setup.data.schema.columns
    width = prepared_width(setup.data.schema, setup.data.target)
    rows = {
        balance: setup.training_rows(balance) for balance in {trial.balance for trial in trials}
    }
    costs = {}
    for trial in trials:
        spec = setup.specs[trial.model]
        # Below a few hundred rows a fit costs its overhead.
        one = spec.model.cost(max(rows[trial.balance], 500), width, spec.params)
        costs[trial] = (one + _FIT_OVERHEAD_SECONDS) * spec.search.expected_fits(len(columns))
    return costs


def pack(setup: Setup, costs: dict[TrialId, float], slots: int, on_card: bool) -> Queues:
    folds = range(len(setup.folds))
    fair_share = sum(costs.values()) * len(folds) / slots

    def job(units: list[Unit]) -> FitJob:
        return FitJob(tuple(units), sum(costs[trial] for trial, _ in units))

    stacked: dict[str, list[Unit]] = defaultdict(list)
    group_costs: dict[TrialId, float] = defaultdict(float)
    for trial, cost in costs.items():
        group_costs[_rows_of(trial)] += cost
    special: list[FitJob] = []
    plain: list[FitJob] = []
    # One preparation and balancing at a time, so that its matrices stay in the workers' caches.
    for trial in sorted(costs, key=lambda t: (-group_costs[_rows_of(t)], _rows_of(t), -costs[t])):
        model, units = setup.specs[trial.model].model, [Unit(trial, fold) for fold in folds]
        if model.stacks:
            stacked[trial.model] += units
            continue
        size = max(1, int(_LEAST_JOB_SECONDS / costs[trial]))
        jobs = [job(units[start : start + size]) for start in range(0, len(units), size)]
        (special if on_card and model.cuda else plain).extend(jobs)
    stacks = []
    for units in stacked.values():
        parts = 1 if on_card else min(len(units), _shares(job(units).cost, fair_share))
        stacks += [job(units[start::parts]) for start in range(parts)]
    stacks.sort(key=lambda stack: -stack.cost)
    homes = 1 if on_card else _shares(sum(stack.cost for stack in stacks), fair_share)
    return Queues(stacks + special, plain, homes)


def _rows_of(trial: TrialId) -> TrialId:
    return replace(trial, model="")


def _shares(cost: float, fair_share: float) -> int:
    return max(1, math.ceil(cost / fair_share - 0.15))
