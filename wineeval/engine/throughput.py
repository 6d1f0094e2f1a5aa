"""Careful timings: one model at a time, each in a fresh worker, with the warm-up untimed."""

import math
import statistics
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import psutil

from wineeval.data.dataset import Dataset
from wineeval.data.shuffle import shuffled
from wineeval.engine.calibration import calibrate
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.fitting import Context, Emit, Work
from wineeval.engine.listener import Listener
from wineeval.engine.pool import can_fork
from wineeval.engine.setup import Setup
from wineeval.engine.worker import Ended
from wineeval.experiment import Execution, Sweep
from wineeval.models.model import Fitted
from wineeval.protocol.folds import Fold
from wineeval.protocol.trial_id import TrialId
from wineeval.store.timings import Measurement

_SHORTEST_SAMPLE_S = 0.01
_JITTER = 0.05


def measure_throughput(
    setup: Setup, sweep: Sweep, execution: Execution, listener: Listener
) -> list[Measurement]:
    """On the CPU, and with `--device cuda` on the card as well."""
    size = len(setup.data.y)
    wanted = [
        Measurement(label, device, rows, stack)
        for rows in sweep.rows or (max(size // 4, min(size, 100)), size, 4 * size)
        for label, spec in setup.specs.items()
        if not spec.blends
        for device in ["cpu", *["cuda"] * (execution.device == "cuda" and spec.model.cuda)]
        for stack in (sweep.stacks if spec.model.stacks and device == "cuda" else (1,))
    ]
    wanted = list({each.name: each for each in wanted}.values())
    costs = [setup.specs[m.model].model.cost(m.rows, 1, {}) * m.stack + 0.02 for m in wanted]
    found = []
    with listener.working(f"{len(wanted)} measurements") as progress:
        for index, blank in enumerate(wanted):
            found.append(_measure(setup, blank, sweep.samples, execution.timeout or math.inf))
            progress(sum(costs[: index + 1]) / sum(costs))
    return found


def _measure(setup: Setup, blank: Measurement, samples: int, timeout: float) -> Measurement:
    everything, trial = np.arange(blank.rows), TrialId(blank.model)
    setup = replace(
        setup,
        data=_resized(setup.data, blank.rows),
        folds=[Fold(0, 0, everything, everything)],
        specs={blank.model: setup.specs[blank.model]},
    )
    if blocked := setup.obstacle(trial):
        return replace(blank, status=blocked[0], note=blocked[1])
    if can_fork(work := Work(setup, blank.device)):
        work.load_libraries([trial])
    with Evaluator(Execution(), Listener()) as fresh:
        answer = fresh.ask(work, _TimingJob(trial, blank, samples), timeout)
    if isinstance(answer, Ended):
        return replace(blank, status=answer.status, note=answer.reason)
    return answer


def _resized(data: Dataset, rows: int) -> Dataset:
    """A sample of the rows. Beyond the table they repeat, with noise so that they stay distinct."""
    size = len(data.y)
    data = data.only(shuffled(size, 0)[np.arange(rows) % size])
    x, random = data.x, np.random.RandomState(0)
    for column in data.schema.indices("number") if rows > size else ():
        x[size:, column] += random.normal(0, _JITTER * np.nanstd(x[:, column]), rows - size)
    return replace(data, groups=np.arange(rows), time=None)


@dataclass(frozen=True)
class _TimingJob:
    trial: TrialId
    blank: Measurement
    samples: int

    def warm_up(self, context: Context) -> None:
        context.warm_up([self.trial])

    def run(self, context: Context, emit: Emit) -> None:
        setup, device = context.setup, context.device(self.trial.model)
        model, data = setup.specs[self.trial.model].model, setup.data
        task = context.task(self.trial, setup.folds[0])
        tasks = [replace(task, seed=task.seed + member) for member in range(self.blank.stack)]

        def fit() -> list[Fitted]:
            return [fitted for _, fitted in model.fit(tasks, device, lambda share: None)]

        task.training.sample(model.input)
        members, peak = _with_peak_memory(fit)
        predictor = members[0].predictor
        batches = {"predict_s": np.arange(len(data.y)), "latency_s": np.arange(1)}
        given = {k: (data.x[r], data.schema, predictor.table(data, r)) for k, r in batches.items()}
        predictor.predict(*given["predict_s"])
        times: dict[str, Any] = {"fit_s": [], "predict_s": [], "latency_s": []}
        calibrations = []
        for _ in range(self.samples):
            calibrations.append(calibrate())
            times["fit_s"].append(_mean(lambda: sum(fitted.seconds for fitted in fit())))
            for name, arguments in given.items():
                times[name].append(_mean(_timed(predictor.predict, *arguments)))
        epochs = [fitted.details["epochs"] for fitted in members if "epochs" in fitted.details]
        emit(
            replace(
                self.blank,
                **times,
                device=members[0].device,
                epochs=statistics.fmean(epochs) if epochs else None,
                peak_mb=round(peak / 1e6, 1),
                calibration_s=statistics.median(calibrations),
            )
        )


def _timed(work: Callable[..., Any], *arguments: Any) -> Callable[[], float]:
    def seconds() -> float:
        started = time.perf_counter()
        work(*arguments)
        return time.perf_counter() - started

    return seconds


def _mean(seconds: Callable[[], float]) -> float:
    """Of as many calls as fill the shortest sample."""
    started, times = time.perf_counter(), [seconds()]
    while time.perf_counter() - started < _SHORTEST_SAMPLE_S:
        times.append(seconds())
    return float(f"{max(statistics.fmean(times), 1e-7):.4g}")


def _with_peak_memory(work: Callable[[], list[Fitted]]) -> tuple[list[Fitted], int]:
    """The result, and the most bytes that the process, and torch on a card, grew by meanwhile."""
    process, done = psutil.Process(), threading.Event()

    def private() -> int:
        memory = process.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))

    seen = [private()]

    def watch() -> None:
        while not done.wait(0.002):
            seen.append(private())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
        seen.append(private())
    finally:
        done.set()
        watcher.join()
    on_card = sys.modules["torch"].cuda.max_memory_allocated() if "torch" in sys.modules else 0
    return result, max(seen) - seen[0] + on_card
