"""Feeding jobs to a pool, and gathering their folds into trials."""

import math
from collections.abc import Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from loky import cpu_count

from wineeval.engine.fitting import FitJob, FoldResult
from wineeval.engine.jobs import fold_costs, pack
from wineeval.engine.plan import Plan, load_libraries
from wineeval.engine.pool import LocalPool, Pool, can_fork, pickled
from wineeval.engine.worker import Ended
from wineeval.errors import InputError
from wineeval.experiment import Execution
from wineeval.models.model import Progress
from wineeval.store.record import Key
lazy from wineeval.engine.cluster import ClusterPool


@dataclass
class Finished:
    """A trial's end. `folds` are in the plan's order, and empty unless it is ok."""

    key: Key
    status: str = "ok"
    reason: str = ""
    folds: list[FoldResult] = field(default_factory=list)


def worker_count(execution: Execution) -> int:
    return int(min(execution.jobs or math.inf, cpu_count()))


def fit_trials(
    plan: Plan,
    keys: list[Key],
    execution: Execution,
    progress: Progress,
    log: Path | None = None,
) -> Generator[Finished]:
    """Yield each trial as it ends. Close the iterator to stop the workers."""
    if not keys:
        return
    plan = replace(plan, contenders={label: plan.contenders[label] for label, _, _ in keys})
    with closing(_open_pool(plan, execution, log)) as pool:
        schedule = _Schedule(plan, keys, pool, execution.timeout or math.inf)
        if not execution.cluster and can_fork(plan):
            # A lone worker for the networks imports torch while the others already fit.
            with suppress(ImportError):  # the worker that needs it will report it
                load_libraries(plan, keys, stacks=schedule.queues.special_slots > 1)
        schedule.fill()
        while schedule.has_work():
            for slot, message in pool.poll():
                schedule.hear(slot, message)
            schedule.fill()
            progress(schedule.share_done())
            while schedule.finished:
                yield schedule.finished.pop(0)


def _open_pool(plan: Plan, execution: Execution, log: Path | None) -> Pool:
    if execution.cluster is None:
        return LocalPool(plan if can_fork(plan) else pickled(plan), worker_count(execution), log)
    try:
        return ClusterPool(pickled(plan), execution.cluster)
    except ImportError:
        raise InputError('--cluster needs Dask: pip install "dask[distributed]"') from None


class _Schedule:
    def __init__(self, plan: Plan, keys: list[Key], pool: Pool, timeout: float) -> None:
        self._plan, self._pool, self._timeout = plan, pool, timeout
        self._costs = fold_costs(plan, keys)
        self.queues = pack(plan, self._costs, pool.slots)
        self.running: dict[int, FitJob] = {}
        self.finished: list[Finished] = []
        self._open: dict[Key, dict[int, FoldResult]] = {key: {} for key in keys}
        self._seconds_left = dict.fromkeys(keys, timeout)
        self._shares: dict[int, float] = {}
        self._stopped: set[Key] = set()

    def has_work(self) -> bool:
        return bool(self._open)

    def fill(self) -> None:
        for slot in range(self._pool.slots):
            if slot in self.running and self._stopped.issuperset(self.running[slot].keys):
                self._pool.cancel(slot)
                del self.running[slot]
            while slot not in self.running:
                job = self.queues.next_for(slot, self._plan.device == "cuda")
                if job is None:
                    break
                if job := self._undone(job, job.keys):
                    self._pool.submit(slot, job, sum(self._seconds_left[key] for key in job.keys))
                    self.running[slot], self._shares[slot] = job, 0.0

    def hear(self, slot: int, message: Any) -> None:
        if isinstance(message, FoldResult):
            self._file(message)
        elif isinstance(message, Ended):
            self._end(self.running.pop(slot), message)
        else:
            self._shares[slot] = message

    def share_done(self) -> float:
        n_folds = len(self._plan.folds)
        left = sum(self._costs[key] * (n_folds - len(done)) for key, done in self._open.items())
        for slot, job in self.running.items():
            undone = self._undone(job, job.keys)
            left -= max(0, (undone.cost if undone else 0) - job.cost * (1 - self._shares[slot]))
        return 1 - left / (n_folds * sum(self._costs.values()))

    def _undone(self, job: FitJob, keys: list[Key]) -> FitJob | None:
        wanted = self._open.keys() & keys
        units = tuple(
            (k, fold) for k, fold in job.units if k in wanted and fold not in self._open[k]
        )
        return FitJob(units, sum(self._costs[key] for key, _ in units)) if units else None

    def _file(self, result: FoldResult) -> None:
        key, fold = result.unit
        if key not in self._open:
            return
        self._open[key][fold] = result
        self._seconds_left[key] -= result.seconds
        if self._seconds_left[key] < 0:
            self._stop(key, Ended("timeout"))
        elif len(self._open[key]) == len(self._plan.folds):
            folds = [result for _, result in sorted(self._open.pop(key).items())]
            self.finished.append(Finished(key, folds=folds))

    def _end(self, job: FitJob, ended: Ended) -> None:
        if ended.status == "ok":
            return
        for key in job.keys:
            if not (alone := self._undone(job, [key])):
                continue
            if len(job.keys) > 1:  # which trial was at fault shows when each runs alone
                self.queues.special.append(alone)
            else:
                self._stop(key, ended)

    def _stop(self, key: Key, ended: Ended) -> None:
        del self._open[key]
        self._stopped.add(key)
        late = f"it was not done after {self._timeout:g} s of work"
        self.finished.append(Finished(key, ended.status, ended.reason or late))
