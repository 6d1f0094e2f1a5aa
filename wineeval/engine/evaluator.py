"""The one way to have trials fitted. Runs, audits, reseeding and refits all come through here."""

import math
import sys
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import numpy as np
from loky import cpu_count
from threadpoolctl import threadpool_limits

from wineeval.data.schema import Ints
from wineeval.engine.fitting import Context, Emit, FoldResult, Probe, Work
from wineeval.engine.listener import Listener
from wineeval.engine.pool import LocalPool, Pool, can_fork
from wineeval.engine.schedule import Finished, Schedule, Terms
from wineeval.engine.scorer import Scorer
from wineeval.engine.setup import Setup
from wineeval.engine.worker import Ended, Job
from wineeval.errors import InputError
from wineeval.experiment import Execution
from wineeval.models.model import Fitted, Progress
from wineeval.models.predictor import Predictor
from wineeval.models.registry import MODELS
from wineeval.protocol.cross_fitting import Inner, inner_folds
from wineeval.protocol.folds import Fold
from wineeval.protocol.outcome import Output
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
        # This process scores while the workers fit, and its idle BLAS threads would spin on their
        # cores.
        self._limits = threadpool_limits(1, "blas")
        return self

    def __exit__(self, *error: object) -> None:
        self._limits.restore_original_limits()
        if "_pool" in vars(self):
            vars(self).pop("_pool").close()

    @property
    def slots(self) -> int:
        """How many fits go on at once, here or on the cluster."""
        return self._pool.slots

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
        terms: Terms | None = None,
        watch: Progress | None = None,
    ) -> Generator[Result]:
        """Each trial's result as it ends, on the setup's folds or on these. Trials are derived
        from the `known` results where they can be. What models print goes to `log`, and the
        share that is done to `watch`."""
        setup = replace(setup, folds=folds or setup.folds)
        at_hand, asked = {result.trial.id: result for result in known}, dict.fromkeys(trials)
        pending: dict[TrialId, tuple[TrialId, ...]] = {}

        def need(trial: TrialId) -> None:
            if trial in at_hand or trial in pending:
                return
            sources = setup.derivation(trial).sources
            if not at_hand.keys() >= set(sources) and (blocked := setup.obstacle(trial)):
                at_hand[trial] = Scorer(setup).unscored(trial, *blocked)
                return
            pending[trial] = sources
            for source in sources:
                need(source)

        def settled() -> Generator[Result]:
            for trial in [t for t, sources in pending.items() if at_hand.keys() >= set(sources)]:
                results = [at_hand[source] for source in pending.pop(trial)]
                if trial not in at_hand:
                    at_hand[trial] = scorer.derived(trial, results)
            for trial in [t for t in asked if t in at_hand]:
                del asked[trial]
                yield at_hand[trial]
            for spent in at_hand.keys() - {each for needed in pending.values() for each in needed}:
                del at_hand[spent]

        for trial in trials:
            need(trial)
        broken = {trial for trial, result in at_hand.items() if not result.trial.ok}
        taught = [s for t in pending if setup.derivation(t).learns for s in pending[t]]
        scorer = self._scorer(
            setup, [s for s in dict.fromkeys(taught) if s not in broken], log, terms
        )
        yield from settled()
        title = title or f"{counted(len(trials), 'trial')} x {counted(len(setup.folds), 'fold')}"
        waiting = [trial for trial, sources in pending.items() if sources == (trial,)]
        with closing(self.fitted(setup, waiting, title, probe, log, terms, watch)) as ended:
            for finished in ended:
                at_hand[finished.trial] = scorer.of_folds(finished)
                yield from settled()

    def probe(
        self, setup: Setup, fits: list[TrialId], folds: list[Fold], probe: Probe, title: str
    ) -> dict[TrialId, list[FoldResult]]:
        """Fits without rules or scores, for a command that cannot go on without any of them."""

        def refusal(trial: TrialId, status: str, reason: str) -> InputError:
            return InputError(f"{trial.model} could not be fitted ({status}): {reason}")

        setup, found = replace(setup, folds=folds), {}
        for trial in fits:
            if blocked := setup.obstacle(trial):
                raise refusal(trial, *blocked)
        with closing(self.fitted(setup, fits, title, probe)) as ended:
            for finished in ended:
                if finished.status != "ok":
                    raise refusal(finished.trial, finished.status, finished.reason)
                found[finished.trial] = finished.folds
        return {trial: found[trial] for trial in fits}

    def predictors(
        self,
        setup: Setup,
        fits: list[TrialId],
        trains: list[Ints],
        title: str,
        kept: Callable[[Fitted], Predictor],
    ) -> dict[TrialId, list[Predictor]]:
        """Each fit on each of these sets of rows. `kept` runs in the worker."""
        folds = [Fold(-1, number, rows, rows[:1]) for number, rows in enumerate(trains)]
        found = self.probe(setup, fits, folds, lambda fitted, *_: kept(fitted), title)
        return {trial: [fold.probed for fold in folds] for trial, folds in found.items()}

    def on_all_rows(self, setup: Setup, trial: TrialId) -> Predictor:
        """The model behind a trial of one fit."""
        [fit], rows = setup.derivation(trial).sources, np.arange(len(setup.data.y))
        title = f"{trial.model} on all rows"
        return self.predictors(setup, [fit], [rows], title, attrgetter("predictor"))[fit][0]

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

    def _scorer(
        self, setup: Setup, taught: list[TrialId], log: Path | None, terms: Terms | None
    ) -> Scorer:
        """With these fits' answers on inner folds, for any fold that no other can teach."""
        experiment, taught = setup.experiment, [t for t in taught if not setup.obstacle(t)]
        if not taught:
            return Scorer(setup)
        inner = inner_folds(setup.data, setup.folds, experiment.inner_folds, experiment.seed)
        if not (folds := [fold for each in inner.values() for fold in each]):
            return Scorer(setup)
        title = f"{counted(len(taught), 'trial')} x {counted(len(folds), 'inner fold')}"
        answers = {
            finished.trial: Output.joined([fold.output for fold in finished.folds])
            for finished in self.fitted(
                replace(setup, folds=folds), taught, title, log=log, terms=terms
            )
            if finished.folds
        }
        return Scorer(setup, Inner(inner, answers))

    def fitted(
        self,
        setup: Setup,
        fits: list[TrialId],
        title: str,
        probe: Probe | None = None,
        log: Path | None = None,
        terms: Terms | None = None,
        watch: Progress | None = None,
    ) -> Generator[Finished]:
        """Each fit's folds as it ends, with no rule or score."""
        if fits:
            self.card(setup)
            schedule = self._schedule(setup, fits, probe, log, terms)
            with self.listener.working(title) as progress:
                yield from schedule.run(progress, *filter(None, [watch]))

    def _schedule(
        self,
        setup: Setup,
        trials: list[TrialId],
        probe: Probe | None,
        log: Path | None,
        terms: Terms | None,
    ) -> Schedule:
        specs = {trial.model: setup.specs[trial.model] for trial in trials}
        work = Work(replace(setup, specs=specs, metrics=[]), self._device, probe, log)
        self._pool.load(work)
        schedule = Schedule(work, trials, self._pool, self.execution.timeout or math.inf, terms)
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
