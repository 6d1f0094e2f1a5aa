"""What a worker does with a job of fits."""

import time
import warnings
from collections.abc import Callable, Collection, Generator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Floats, Ints
from wineeval.engine.calibration import Calibration
from wineeval.engine.search import SHORTLIST, Request
from wineeval.engine.setup import Setup
from wineeval.libraries import imported
from wineeval.models.model import Fitted, Task
from wineeval.protocol.balance import BALANCINGS
from wineeval.protocol.folds import Fold
from wineeval.protocol.outcome import Output
from wineeval.protocol.training import Source, Training
from wineeval.protocol.trial_id import TrialId

type Emit = Callable[[Any], None]
type Probe = Callable[[Fitted, Fold, Dataset], Any]


class Unit(NamedTuple):
    trial: TrialId
    fold: int  # its index in the setup


@dataclass
class FoldResult:
    """`facts` are stored in the trial's `fits`. `probed` is what the probe returned."""

    unit: Unit
    output: Output
    facts: dict[str, Any]
    notes: list[str]
    device: str
    history: dict[str, list[float]] | None
    probed: Any

    @property
    def seconds(self) -> float:
        return float(self.facts["fit_s"] + self.facts["predict_s"])


@dataclass(frozen=True)
class Work:
    """All that a worker needs. `probe(fitted, fold, data)` runs after each outer fit."""

    setup: Setup
    device: str = "cpu"
    probe: Probe | None = None
    log: Path | None = None

    def load_libraries(self, trials: Collection[TrialId]) -> None:
        for module in {name for trial in trials for name in BALANCINGS[trial.balance].imports}:
            imported(module)
        for model in (self.setup.specs[label].model for label in {t.model for t in trials}):
            model.load(self.setup.data.target)


@dataclass
class Context:
    """A worker's state between the jobs of one piece of work."""

    work: Work
    warmed: set[str] = field(default_factory=set)
    calibration: Calibration = field(default_factory=Calibration)
    _latest: tuple[Ints, Floats] | None = None

    def __post_init__(self) -> None:
        self.setup = setup = self.work.setup
        self.source = Source(setup.data, setup.experiment.seed, setup.experiment.model_seed)

    def device(self, label: str) -> str:
        return self.work.device if self.setup.specs[label].model.cuda else "cpu"

    def coded(self, rows: Ints) -> Floats:
        """A search predicts the same rows many times running, so the latest are kept."""
        if self._latest is None or self._latest[0] is not rows:
            self._latest = rows, self.setup.data.x[rows]
        return self._latest[1]

    def warm_up(self, trials: list[TrialId]) -> None:
        self.work.load_libraries(trials)
        for label in {trial.model for trial in trials} - self.warmed:
            self.setup.specs[label].model.warm_up(self.device(label))
            self.warmed.add(label)

    def task(self, trial: TrialId, fold: Fold, threads: int = 1) -> Task:
        place, params = (fold.repeat, fold.number), self.setup.specs[trial.model].params
        training = Training(
            self.source, place, fold.train, trial.prepare, trial.balance, reseed=fold.reseed
        )
        return Task(training, params, training.seed(*trial.parts, *place), threads)


@dataclass(frozen=True)
class FitJob:
    """Folds of one labelled model. It emits a FoldResult for each, and the share done so far."""

    units: tuple[Unit, ...]
    cost: float
    threads: int = 1

    @property
    def trials(self) -> list[TrialId]:
        return list(dict.fromkeys(unit.trial for unit in self.units))

    @property
    def label(self) -> str:
        return self.units[0].trial.model

    def warm_up(self, context: Context) -> None:
        context.warm_up(self.trials)

    def run(self, context: Context, emit: Emit) -> None:
        spec = context.setup.specs[self.label]
        runs = [_FoldRun(context, unit, self.threads) for unit in self.units]
        expected = len(runs) * spec.search.expected_fits(len(context.setup.data.schema.names))
        done, reported = 0, time.monotonic()

        def progress(share: float) -> None:
            nonlocal reported
            if time.monotonic() - reported > 0.25:
                reported = time.monotonic()
                emit(min(0.99, (done + share * len(wanted)) / expected))

        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            while wanted := [(run, i) for run in runs for i in range(len(run.requests))]:
                tasks = [run.requests[i][0] for run, i in wanted]
                for index, fitted in spec.model.fit(tasks, context.device(self.label), progress):
                    if any(w.category.__name__ == "ConvergenceWarning" for w in warned):
                        fitted.notes.append("it warned that it did not converge")
                    warned.clear()
                    run, position = wanted[index]
                    if result := run.answer(position, fitted):
                        emit(result)
                done += len(wanted)


class _FoldRun:
    """One fold of one trial: its search, if any, and then the fit that is tested."""

    def __init__(self, context: Context, unit: Unit, threads: int) -> None:
        self._context, self._setup, self._unit = context, context.setup, unit
        self._fold = context.setup.folds[unit.fold]
        self._search = context.setup.specs[unit.trial.model].search
        self._steps: Generator[list[Request], Any, Any] = self._search.choose(
            context.task(unit.trial, self._fold, threads), self._fold.test, context.setup.sort
        )
        self._chosen: dict[str, Any] | None = None
        self._search_seconds = 0.0
        self.requests: list[Request] = []
        self._advance(None)

    def answer(self, position: int, fitted: Fitted) -> FoldResult | None:
        data = self._setup.data
        coded = self._context.coded(self.requests[position][1])
        table = fitted.predictor.table(data, self.requests[position][1])
        started = time.perf_counter()
        output = fitted.predictor.predict(coded, data.schema, table)
        predict_seconds = time.perf_counter() - started
        if self._chosen is not None:
            self.requests = []
            return self._result(fitted, output, predict_seconds, self._chosen)
        self._search_seconds += fitted.seconds + predict_seconds
        self._outputs[position] = (
            output if self._setup.sort.needs_scores else Output(output.prediction)
        )
        if len(self._outputs) == len(self.requests):
            self._advance([self._outputs[index] for index in range(len(self.requests))])
        return None

    def _advance(self, outputs: list[Output] | None) -> None:
        self._outputs: dict[int, Output] = {}
        try:
            self.requests = self._steps.send(outputs)
        except StopIteration as end:
            task, self._chosen = end.value
            self.requests = [(task, self._fold.test)]

    def _result(
        self, fitted: Fitted, output: Output, predict_seconds: float, chosen: dict[str, Any]
    ) -> FoldResult:
        setup, notes = self._setup, list(fitted.notes)
        facts: dict[str, Any] = {
            "fit_s": _rounded(fitted.seconds + self._search_seconds),
            "predict_s": _rounded(predict_seconds),
            "calibration_s": _rounded(self._context.calibration.recent()),
            "rows": len(fitted.y),
        }
        if n_classes := setup.data.target.n_classes:
            facts["counts"] = np.bincount(fitted.y, minlength=n_classes).tolist()
        if chosen:
            facts["search_s"] = _rounded(self._search_seconds)
        n_columns = len(setup.data.schema.names)
        if "features" in chosen and not self._search.is_exhaustive(n_columns):
            among = f" among the {SHORTLIST} columns that do best alone" * (n_columns > SHORTLIST)
            notes.append(f"stepwise search{among}: more subsets than --max-subsets")
        facts |= fitted.details | chosen
        probed = (
            probe(fitted, self._fold, setup.data) if (probe := self._context.work.probe) else None
        )
        return FoldResult(self._unit, output, facts, notes, fitted.device, fitted.history, probed)


def _rounded(seconds: float) -> float:
    return float(f"{max(seconds, 1e-6):.4g}")
