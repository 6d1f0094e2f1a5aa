"""Packing folds into jobs, so that stacks are full and no core idles at the end."""

import math
from collections import defaultdict
from dataclasses import dataclass

from wineeval.engine.fitting import FitJob, Unit
from wineeval.engine.plan import Plan
from wineeval.protocol.prepare import MOST_CATEGORIES
from wineeval.store.record import Key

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


def fold_costs(plan: Plan, keys: list[Key]) -> dict[Key, float]:
    """Roughly the seconds that one fold of each trial takes."""
    columns = plan.data.schema.columns
    width = sum(min(len(column.levels), MOST_CATEGORIES) or 1 for column in columns)
    rows = {balance: plan.training_rows(balance) for balance in {key[2] for key in keys}}
    costs = {}
    for key in keys:
        contender = plan.contenders[key[0]]
        # Below a few hundred rows a fit costs its overhead.
        one = contender.model.cost(max(rows[key[2]], 500), width, contender.params)
        costs[key] = (one + _FIT_OVERHEAD_SECONDS) * contender.search.expected_fits(len(columns))
    return costs


def pack(plan: Plan, costs: dict[Key, float], slots: int) -> Queues:
    folds = range(len(plan.folds))
    fair_share = sum(costs.values()) * len(folds) / slots
    on_card = plan.device == "cuda"

    def job(units: list[Unit]) -> FitJob:
        return FitJob(tuple(units), sum(costs[key] for key, _ in units))

    stacked: dict[str, list[Unit]] = defaultdict(list)
    group_costs: dict[tuple[str, ...], float] = defaultdict(float)
    for key, cost in costs.items():
        group_costs[key[1:]] += cost
    special: list[FitJob] = []
    plain: list[FitJob] = []
    # One preparation and balancing at a time, so that its matrices stay in the workers' caches.
    for key in sorted(costs, key=lambda key: (-group_costs[key[1:]], key[1:], -costs[key])):
        model, units = plan.contenders[key[0]].model, [(key, fold) for fold in folds]
        if model.stacks:
            stacked[key[0]] += units
            continue
        size = max(1, int(_LEAST_JOB_SECONDS / costs[key]))
        jobs = [job(units[start : start + size]) for start in range(0, len(units), size)]
        (special if on_card and model.cuda else plain).extend(jobs)
    stacks = []
    for units in stacked.values():
        parts = 1 if on_card else min(len(units), _shares(job(units).cost, fair_share))
        stacks += [job(units[start::parts]) for start in range(parts)]
    stacks.sort(key=lambda stack: -stack.cost)
    homes = 1 if on_card else _shares(sum(stack.cost for stack in stacks), fair_share)
    return Queues(stacks + special, plain, homes)


def _shares(cost: float, fair_share: float) -> int:
    return max(1, math.ceil(cost / fair_share - 0.15))
