"""The commands that study a table without a stored run."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from wineeval.analysis.audit import audit_table
from wineeval.analysis.explore import explore_table
from wineeval.api.call import Call, Data
from wineeval.api.keywords import Names, QuestionOptions, RunOptions
from wineeval.api.runs import RUN_OPTIONS
from wineeval.data.dataset import load_dataset
from wineeval.engine.card import on_device
from wineeval.engine.plan import make_plan
from wineeval.engine.throughput import measure_throughput
from wineeval.errors import InputError
from wineeval.experiment import Question, Sweep
from wineeval.options import names
from wineeval.report.explanation import audit_report
from wineeval.report.exploration import exploration_report
from wineeval.report.report import Report
from wineeval.report.speeds import throughput_report
from wineeval.store.provenance import provenance
from wineeval.store.timings import TIMINGS, Timings, write_timings
from wineeval.store.writer import new_folder

_TIMED_EPOCHS = 10


def explore(data: Data | None = None, **options: Unpack[QuestionOptions]) -> Report:
    """Summary statistics, gaps, copies, classes, outliers and correlations."""
    call = Call.of({"data": data, **options}, Question.names())
    return exploration_report(explore_table(Question.take(call.options), call.supplied.frames))


def audit(data: Data | None = None, shortcuts: Names = (), **options: Unpack[RunOptions]) -> Report:
    """How far each common shortcut, or each of the `shortcuts` named, would inflate the scores."""
    call = Call.of({"data": data, **options}, RUN_OPTIONS)
    found = audit_table(
        call.experiment(), call.execution, call.supplied, names(shortcuts), call.listener
    )
    return audit_report(found)


def throughput(
    data: Data | None = None,
    rows: Any = None,
    stacks: Any = None,
    samples: int | None = None,
    **options: Unpack[RunOptions],
) -> Report:
    """Time each model's fitting and predicting alone, and store the samples for `compare`.

    `rows` and `stacks` list the table and stack sizes. The ANNs train 10 epochs unless told.
    """
    call = Call.of({"data": data, **options}, RUN_OPTIONS)
    sweep, execution = (
        Sweep.take({"rows": rows, "stacks": stacks, "samples": samples}),
        call.execution,
    )
    if execution.out and Path(execution.out, TIMINGS).exists() and not execution.overwrite:
        raise InputError(
            f"{execution.out} already holds timings; choose another --out, or give --overwrite"
        )
    experiment = call.experiment()
    experiment = replace(experiment, epochs=experiment.epochs or _TIMED_EPOCHS)
    dataset = load_dataset(experiment, call.supplied.frames)
    plan = on_device(make_plan(experiment, call.supplied, dataset, []), execution.device)
    measurements = measure_throughput(plan, sweep, execution, call.listener)
    timings = Timings(
        dataset.name, dataset.fingerprint(), provenance(1, card=plan.card), measurements
    )
    folder = Path(execution.out) if execution.out else new_folder(f"throughput-{dataset.name}")
    write_timings(timings, folder / TIMINGS)
    call.listener.say(f"stored in {folder}")
    return throughput_report(timings)
