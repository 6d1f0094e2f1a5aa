"""What a worker does with a job of fits."""

import time
import warnings
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from wineeval.data.schema import Floats, Ints
from wineeval.engine.calibration import Calibration
from wineeval.engine.plan import Plan, load_libraries
from wineeval.engine.search import SHORTLIST, Request
from wineeval.models.model import Fitted, Task
from wineeval.protocol.folds import Fold
from wineeval.protocol.outcome import Output
from wineeval.protocol.training import Source, Training
from wineeval.store.record import Key

# A trial, and the index of one of the plan's folds.
Unit = tuple[Key, int]
Emit = Callable[[Any], None]


@dataclass
class FoldResult:
    """`facts` are stored in the trial's `fits`. `probed` is what the plan's probe returned."""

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


@dataclass
class Context:
    """A worker's state between jobs."""

    plan: Plan
    warmed: set[Any] = field(default_factory=set)
    calibration: Calibration = field(default_factory=Calibration)
    _latest: tuple[Ints, Floats] | None = None

    def __post_init__(self) -> None:
        self.source = Source(
            self.plan.data, self.plan.experiment.seed, self.plan.experiment.model_seed
        )

    def device(self, label: str) -> str:
        return self.plan.device if self.plan.contenders[label].model.cuda else "cpu"

    def coded(self, rows: Ints) -> Floats:
        """A search predicts the same rows many times running, so the latest are kept."""
        if self._latest is None or self._latest[0] is not rows:
            self._latest = rows, self.plan.data.x[rows]
        return self._latest[1]

    def warm_up(self, keys: list[Key]) -> None:
        fresh = [key for key in keys if not {key[0], (key[2],)} <= self.warmed]
        load_libraries(self.plan, fresh, stacks=True)
        for label in {key[0] for key in fresh} - self.warmed:
            self.plan.contenders[label].model.warm_up(self.device(label))
        self.warmed |= {part for key in fresh for part in (key[0], (key[2],))}

    def task(self, key: Key, fold: Fold) -> Task:
        label, prepare, balance = key
        place = (fold.repeat, fold.number)
        training = Training(self.source, place, fold.train, prepare, balance, reseed=fold.reseed)
        return Task(training, self.plan.contenders[label].params, training.seed(*key, *place))


@dataclass(frozen=True)
class FitJob:
    """Folds of one labelled model. It emits a FoldResult for each, and the share done so far."""

    units: tuple[Unit, ...]
    cost: float

    @property
    def keys(self) -> list[Key]:
        return list(dict.fromkeys(key for key, _ in self.units))

    @property
    def label(self) -> str:
        return self.units[0][0][0]

    def warm_up(self, context: Context) -> None:
        context.warm_up(self.keys)

    def run(self, context: Context, emit: Emit) -> None:
        contender = context.plan.contenders[self.label]
        runs = [_FoldRun(context, unit) for unit in self.units]
        expected = len(runs) * contender.search.expected_fits(len(context.plan.data.schema.names))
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
                for index, fitted in contender.model.fit(
                    tasks, context.device(self.label), progress
                ):
                    if any(w.category.__name__ == "ConvergenceWarning" for w in warned):
                        fitted.notes.append("it warned that it did not converge")
                    warned.clear()
                    run, position = wanted[index]
                    if result := run.answer(position, fitted):
                        emit(result)
                done += len(wanted)


class _FoldRun:
    """One fold of one trial: its search, if any, and then the fit that is tested."""

    def __init__(self, context: Context, unit: Unit) -> None:
        self._context, self._plan, self._unit = context, context.plan, unit
        self._fold = context.plan.folds[unit[1]]
        self._search = context.plan.contenders[unit[0][0]].search
        self._steps: Generator[list[Request], Any, Any] = self._search.choose(
            context.task(unit[0], self._fold), self._fold.test, context.plan.sort
        )
        self._chosen: dict[str, Any] | None = None
        self._search_seconds = 0.0
        self.requests: list[Request] = []
        self._advance(None)

    def answer(self, position: int, fitted: Fitted) -> FoldResult | None:
        data = self._plan.data
        coded = self._context.coded(self.requests[position][1])
        started = time.perf_counter()
        output = fitted.predictor.predict(coded, data.schema)
        predict_seconds = time.perf_counter() - started
        if self._chosen is not None:
            self.requests = []
            return self._result(fitted, output, predict_seconds, self._chosen)
        self._search_seconds += fitted.seconds + predict_seconds
        self._outputs[position] = (
            output if self._plan.sort.needs_scores else Output(output.prediction)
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
        plan, notes = self._plan, list(fitted.notes)
        facts: dict[str, Any] = {
            "fit_s": _rounded(fitted.seconds + self._search_seconds),
            "predict_s": _rounded(predict_seconds),
            "calibration_s": _rounded(self._context.calibration.recent()),
            "rows": len(fitted.y),
        }
        if n_classes := plan.data.target.n_classes:
            facts["counts"] = np.bincount(fitted.y, minlength=n_classes).tolist()
        if chosen:
            facts["search_s"] = _rounded(self._search_seconds)
        n_columns = len(plan.data.schema.names)
        if "features" in chosen and not self._search.is_exhaustive(n_columns):
            among = f" among the {SHORTLIST} columns that do best alone" * (n_columns > SHORTLIST)
            notes.append(f"stepwise search{among}: more subsets than --max-subsets")
        facts |= fitted.details | chosen
        probed = plan.probe(fitted, self._fold, plan.data) if plan.probe else None
        return FoldResult(self._unit, output, facts, notes, fitted.device, fitted.history, probed)


def _rounded(seconds: float) -> float:
    return float(f"{max(seconds, 1e-6):.4g}")
