"""Packing folds into jobs, so that a card's stacks are full and no core idles at the end."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace

from wineeval.engine.fitting import FitJob, Unit
from wineeval.engine.setup import Setup
from wineeval.protocol.prepare import prepared_width
from wineeval.protocol.training import MATRIX_BYTES
from wineeval.protocol.trial_id import TrialId

# Shorter work is joined, or messages would cost more than fits.
_LEAST_JOB_SECONDS = 0.15
# Shorter work gains little from threads, and so does a job that is barely longer than its share.
_LEAST_SPREAD_SECONDS, _SPREAD_SLACK = 0.3, 0.9
_WAITING_BYTES = 32 << 20
_FIT_OVERHEAD_SECONDS = 0.003
_PREPARING_SECONDS_A_CELL = 8e-8


@dataclass
class Queues:
    """Only the first worker touches the card."""

    card: list[FitJob]
    plain: list[FitJob]

    def next_for(self, slot: int) -> FitJob | None:
        queue = self.card if self.card and slot == 0 else self.plain
        return queue.pop(0) if queue else None


def fold_costs(setup: Setup, trials: list[TrialId]) -> dict[TrialId, float]:
    """Roughly the seconds that one fold of each trial takes."""
    columns = setup.data.schema.columns
    width = _width(setup)
    rows = {
        balance: setup.training_rows(balance) for balance in {trial.balance for trial in trials}
    }
    costs = {}
    for trial in trials:
        spec = setup.specs[trial.model]
        # Below a few hundred rows a fit costs its overhead.
        one = spec.model.cost(max(rows[trial.balance], 500), width, spec.params)
        one *= 1 if setup.data.target.classes else spec.model.slower_for_numbers
        costs[trial] = (one + _FIT_OVERHEAD_SECONDS) * spec.search.expected_fits(len(columns))
    return costs


def gains_from_threads(setup: Setup, job: FitJob) -> bool:
    return setup.specs[job.label].model.is_a_mean and job.cost >= _LEAST_SPREAD_SECONDS


def threads_for(job: FitJob, other_seconds: float, cores: int) -> int:
    """Enough that it does not outlast the other work, which the remaining cores share."""
    return math.ceil(_SPREAD_SLACK * cores * job.cost / (job.cost + other_seconds))


def preparing_seconds(setup: Setup) -> float:
    """Roughly, for one fold."""
    return _PREPARING_SECONDS_A_CELL * len(setup.folds[-1].train) * _width(setup)


def pack(setup: Setup, costs: dict[TrialId, float], on_card: bool) -> Queues:
    folds = range(len(setup.folds))

    def job(units: list[Unit]) -> FitJob:
        return FitJob(tuple(units), sum(costs[trial] for trial, _ in units))

    stacked: dict[str, list[Unit]] = defaultdict(list)
    group_costs: dict[TrialId, float] = defaultdict(float)
    for trial, cost in costs.items():
        group_costs[_rows_of(trial)] += cost
    card: list[FitJob] = []
    plain: list[FitJob] = []
    # One preparation and balancing at a time, so that its matrices stay in the workers' caches.
    for trial in sorted(costs, key=lambda t: (-group_costs[_rows_of(t)], _rows_of(t), -costs[t])):
        model, units = setup.specs[trial.model].model, [Unit(trial, fold) for fold in folds]
        if on_card and model.stacks:
            stacked[trial.model] += units
            continue
        size = max(1, int(_LEAST_JOB_SECONDS / costs[trial]))
        jobs = [job(units[start : start + size]) for start in range(0, len(units), size)]
        (card if on_card and model.cuda else plain).extend(jobs)
    if 2 * len(folds) * 8 * len(setup.data.y) * _width(setup) > MATRIX_BYTES:
        # The folds' matrices would evict each other, so every model takes one before the next.
        # Its answers then wait for the last fold, so only so many models go together.
        answers = 8 * len(setup.data.y) * (setup.data.target.n_classes + 1)
        labels = list(dict.fromkeys(each.label for each in plain))

        def matrix(job: FitJob) -> tuple[object, ...]:
            rows, model = _rows_of(job.units[0].trial), setup.specs[job.label].model
            turn = labels.index(job.label) // max(1, _WAITING_BYTES // answers)
            return -group_costs[rows], rows, turn, job.units[0].fold, model.input != "unscaled"

        plain = sorted((job([unit]) for each in plain for unit in each.units), key=matrix)
    return Queues([*map(job, stacked.values()), *card], plain)


def _width(setup: Setup) -> int:
    return prepared_width(setup.data.schema, setup.data.target)


def _rows_of(trial: TrialId) -> TrialId:
    return replace(trial, model="")
