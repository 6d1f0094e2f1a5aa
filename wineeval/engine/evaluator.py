"""The one way to have trials fitted. Runs, audits, reseeding and refits all come through here."""

import math
import sys
from collections.abc import Generator, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from loky import cpu_count

from wineeval.engine.fitting import Context, Emit, Probe, Work
from wineeval.engine.listener import Listener
from wineeval.engine.pool import LocalPool, Pool, can_fork
from wineeval.engine.schedule import Schedule
from wineeval.engine.scorer import Scorer
from wineeval.engine.setup import Setup
from wineeval.engine.worker import Ended, Job
from wineeval.errors import InputError
from wineeval.experiment import Execution
from wineeval.models.predictor import Predictor
from wineeval.models.registry import MODELS
from wineeval.protocol.folds import Fold
from wineeval.protocol.trial_id import TrialId
from wineeval.store.trial import Result
from wineeval.wording import counted
lazy from wineeval.engine.cluster import ClusterPool


class Evaluator:
    """It keeps its workers between calls, so use it in a `with`."""

    def __init__(self, execution: Execution, listener: Listener) -> None:
        self.execution, self.listener = execution, listener
        self.workers = int(min(execution.jobs or math.inf, cpu_count()))
        self._device = "cuda" if execution.device == "cuda" else "cpu"
        self._card: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if "_pool" in vars(self):
            vars(self).pop("_pool").close()

    def run(
        self,
        setup: Setup,
        trials: list[TrialId],
        folds: list[Fold] | None = None,
        *,
        known: Iterable[Result] = (),
        probe: Probe | None = None,
        title: str = "",
        log: Path | None = None,
    ) -> Generator[Result]:
        """Each trial's result as it ends, on the setup's folds or on these. Trials are derived
        from the `known` results where they can be. What models print goes to `log`."""
        setup = replace(setup, folds=folds or setup.folds)
        scorer, sources = Scorer(setup), {}
        at_hand = {result.trial.id: result for result in known}
        for trial in trials:
            needed = setup.derivation(trial).sources
            if at_hand.keys() >= set(needed) or not (blocked := setup.obstacle(trial)):
                sources[trial] = needed
            else:
                yield scorer.unscored(trial, *blocked)

        def settled() -> Generator[Result]:
            for trial in [t for t, needed in sources.items() if at_hand.keys() >= set(needed)]:
                results = [at_hand[source] for source in sources.pop(trial)]
                yield at_hand[trial] if trial in at_hand else scorer.derived(trial, results)
            for spent in at_hand.keys() - {each for needed in sources.values() for each in needed}:
                del at_hand[spent]

        yield from settled()
        fitted = dict.fromkeys(each for needed in sources.values() for each in needed)
        if not (waiting := [trial for trial in fitted if trial not in at_hand]):
            return
        self.card(setup)
        title = title or f"{counted(len(trials), 'trial')} x {counted(len(setup.folds), 'fold')}"
        schedule = self._schedule(setup, waiting, probe, log)
        with self.listener.working(title) as progress, closing(schedule.run(progress)) as ended:
            for finished in ended:
                at_hand[finished.trial] = scorer.of_folds(finished)
                yield from settled()

    def probe(
        self, setup: Setup, trial: TrialId, folds: list[Fold], probe: Probe, title: str
    ) -> Result:
        """One trial without scores, for a command that cannot go on without it."""
        [result] = self.run(replace(setup, metrics=[]), [trial], folds, probe=probe, title=title)
        if not result.trial.ok:
            why = f"({result.trial.status}): {result.trial.note}"
            raise InputError(f"{trial.model} could not be fitted {why}")
        return result

    def on_all_rows(self, setup: Setup, trial: TrialId) -> Predictor:
        rows = np.arange(len(setup.data.y))
        folds, title = [Fold(-1, 0, rows, rows[:1])], f"{trial.model} on all rows"
        return self.probe(setup, trial, folds, lambda fitted, *_: fitted.predictor, title).probed[0]

    def ask(self, work: Work, job: Job, seconds: float = math.inf) -> Any:
        """The one message of a job, or how it ended without any."""
        self._pool.load(work)
        self._pool.submit(0, job, seconds)
        messages: list[Any] = []
        while not (messages and isinstance(messages[-1], Ended)):
            messages += [message for _, message in self._pool.poll()]
        return messages[0]

    def card(self, setup: Setup) -> str | None:
        """The name of the card that was asked for. A worker looks, because a process that does
        keeps a context on the card, and its memory."""
        if self._device == "cuda" and not self._card:
            if isinstance(answer := self.ask(Work(setup, "cuda"), _CardJob()), Ended):
                raise InputError(answer.reason.removeprefix("InputError: "))
            self._card = answer
        return self._card

    def _schedule(
        self, setup: Setup, trials: list[TrialId], probe: Probe | None, log: Path | None
    ) -> Schedule:
        specs = {trial.model: setup.specs[trial.model] for trial in trials}
        work = Work(replace(setup, specs=specs, metrics=[]), self._device, probe, log)
        self._pool.load(work)
        schedule = Schedule(work, trials, self._pool, self.execution.timeout or math.inf)
        if not self.execution.cluster and can_fork(work):
            with suppress(ImportError):  # the worker that needs it will report it
                work.load_libraries(trials)
        return schedule

    @cached_property
    def _pool(self) -> Pool:
        if self.execution.cluster is None:
            return LocalPool(self.workers)
        try:
            return ClusterPool(self.execution.cluster)
        except ImportError:
            raise InputError('--cluster needs Dask: pip install "dask[distributed]"') from None


class _CardJob:
    """Emits the card's name, once each library that will use it has."""

    def warm_up(self, context: Context) -> None:
        users = [spec.model for spec in context.setup.specs.values() if spec.model.cuda]
        for model in users or [MODELS["ann2"]]:
            model.warm_up("cuda")

    def run(self, context: Context, emit: Emit) -> None:
        torch = sys.modules.get("torch")
        emit(torch.cuda.get_device_name() if torch and torch.cuda.is_available() else "a CUDA card")
