"""Feeding jobs to a pool, and gathering their folds into trials."""

import math
import time
from collections.abc import Generator
from dataclasses import dataclass, field, replace
from typing import Any

from wineeval.engine.fitting import FitJob, FoldResult, Unit, Work
from wineeval.engine.jobs import fold_costs, gains_from_threads, pack, threads_for
from wineeval.engine.memory import give_back
from wineeval.engine.pool import Pool
from wineeval.engine.worker import Ended
from wineeval.models.model import Progress
from wineeval.protocol.trial_id import TrialId

OUT_OF_TIME = "the time limit left no room for it"


@dataclass(frozen=True)
class Terms:
    """A race's. No fold that is `kept`, by trial, repeat and number, is fitted again. With a
    `deadline` on the monotonic clock, trials are fitted in the order given, and dropped at it."""

    deadline: float = math.inf
    kept: dict[tuple[TrialId, int, int], FoldResult] = field(default_factory=dict)


@dataclass
class Finished:
    """A trial's end. `folds` are in the setup's order, and empty unless it is ok."""

    trial: TrialId
    status: str = "ok"
    reason: str = ""
    folds: list[FoldResult] = field(default_factory=list)


class Schedule:
    def __init__(
        self,
        work: Work,
        trials: list[TrialId],
        pool: Pool,
        timeout: float,
        terms: Terms | None = None,
    ) -> None:
        self._setup, self._pool, self._timeout, self._terms = work.setup, pool, timeout, terms
        self._deadline = terms.deadline if terms else math.inf
        self._costs = fold_costs(work.setup, trials)
        self.queues = pack(work.setup, self._costs, work.device == "cuda")
        if math.isfinite(self._deadline):
            turns = {trial: turn for turn, trial in enumerate(trials)}
            self.queues.plain.sort(key=lambda job: turns[job.trials[0]])
        self.running: dict[int, FitJob] = {}
        self.finished: list[Finished] = []
        self._open: dict[TrialId, dict[int, FoldResult]] = {trial: {} for trial in trials}
        self._seconds_left = dict.fromkeys(trials, timeout)
        self._shares: dict[int, float] = {}
        self._stopped: set[TrialId] = set()
        for trial in trials if terms else ():
            for index, fold in enumerate(work.setup.folds):
                if terms and (kept := terms.kept.get((trial, fold.repeat, fold.number))):
                    self._file(replace(kept, unit=Unit(trial, index)))

    def run(self, *watchers: Progress) -> Generator[Finished]:
        """Yield each trial as it ends, and leave no job running."""
        try:
            self.fill()
            while self._open or self.finished:
                for slot, message in self._pool.poll() if self._open else ():
                    self.hear(slot, message)
                self.fill()
                for progress in watchers:
                    progress(self.share_done())
                while self.finished:
                    yield self.finished.pop(0)
                    give_back(self._setup.data)  # what scoring and storing it took
            while self.running:  # their last word is still on its way
                for slot, message in self._pool.poll():
                    self.hear(slot, message)
        finally:
            for slot in self.running:
                self._pool.cancel(slot)

    def fill(self) -> None:
        if (left := self._deadline - time.monotonic()) <= 0:
            for trial in list(self._open):
                self._stop(trial, Ended("dropped", OUT_OF_TIME))
        for slot in range(self._pool.slots):
            if slot in self.running and self._stopped.issuperset(self.running[slot].trials):
                self._pool.cancel(slot)
                del self.running[slot]
            while slot not in self.running and self._idle_cores():
                job = self.queues.next_for(slot)
                if job is None:
                    break
                if job := self._undone(job, job.trials):
                    job = replace(job, threads=self._threads(job))
                    # Dask cannot cancel a job, so it must end by itself soon after the deadline.
                    seconds = sum(self._seconds_left[trial] for trial in job.trials)
                    self._pool.submit(slot, job, min(seconds, left))
                    self.running[slot], self._shares[slot] = job, 0.0

    def hear(self, slot: int, message: Any) -> None:
        if isinstance(message, FoldResult):
            self._file(message)
        elif isinstance(message, Ended):
            self._end(self.running.pop(slot), message)
        else:
            self._shares[slot] = message

    def share_done(self) -> float:
        return 1 - self._work_left() / (len(self._setup.folds) * sum(self._costs.values()))

    def _idle_cores(self) -> int:
        return self._pool.slots - sum(job.threads for job in self.running.values())

    def _threads(self, job: FitJob) -> int:
        """They take the place of other jobs, whose timings a shared core would spoil."""
        if not self._pool.is_local or not gains_from_threads(self._setup, job):
            return 1
        others = max(0, self._work_left() - job.cost)
        return min(threads_for(job, others, self._pool.slots), self._idle_cores())

    def _work_left(self) -> float:
        n_folds = len(self._setup.folds)
        left = sum(self._costs[trial] * (n_folds - len(done)) for trial, done in self._open.items())
        for slot, job in self.running.items():
            undone = self._undone(job, job.trials)
            left -= max(0, (undone.cost if undone else 0) - job.cost * (1 - self._shares[slot]))
        return left

    def _undone(self, job: FitJob, trials: list[TrialId]) -> FitJob | None:
        wanted = self._open.keys() & trials
        units = tuple(
            u for u in job.units if u.trial in wanted and u.fold not in self._open[u.trial]
        )
        return FitJob(units, sum(self._costs[trial] for trial, _ in units)) if units else None

    def _file(self, result: FoldResult) -> None:
        trial, fold = result.unit
        if trial not in self._open:
            return
        self._open[trial][fold] = result
        if self._terms:
            place = self._setup.folds[fold]
            self._terms.kept[trial, place.repeat, place.number] = result
        self._seconds_left[trial] -= result.seconds
        if self._seconds_left[trial] < 0:
            self._stop(trial, Ended("timeout"))
        elif len(self._open[trial]) == len(self._setup.folds):
            folds = [result for _, result in sorted(self._open.pop(trial).items())]
            self.finished.append(Finished(trial, folds=folds))

    def _end(self, job: FitJob, ended: Ended) -> None:
        if ended.status == "ok" or time.monotonic() >= self._deadline:
            return
        for trial in job.trials:
            if not (alone := self._undone(job, [trial])):
                continue
            if len(job.trials) > 1:  # a stack: which trial was at fault shows when each runs alone
                self.queues.card.append(alone)
            else:
                self._stop(trial, ended)

    def _stop(self, trial: TrialId, ended: Ended) -> None:
        del self._open[trial]
        self._stopped.add(trial)
        late = f"it was not done after {self._timeout:g} s of work"
        self.finished.append(Finished(trial, ended.status, ended.reason or late))
