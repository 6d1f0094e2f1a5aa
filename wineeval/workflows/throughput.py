"""`throughput`: careful timings of fitting and predicting."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from wineeval.data.dataset import load_dataset
from wineeval.engine.setup import resolve
from wineeval.engine.throughput import measure_throughput
from wineeval.errors import InputError
from wineeval.experiment import Sweep
from wineeval.report.report import Report
from wineeval.report.speeds import throughput_report
from wineeval.store.folders import new_folder
from wineeval.store.provenance import provenance
from wineeval.store.timings import TIMINGS, Timings, write_timings
from wineeval.workflows.keywords import RunOptions
from wineeval.workflows.request import RUN_OPTIONS, Data, Request

_TIMED_EPOCHS = 10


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
    request = Request.of({"data": data, **options}, RUN_OPTIONS)
    sweep, execution = (
        Sweep.take({"rows": rows, "stacks": stacks, "samples": samples}),
        request.execution,
    )
    if execution.out and Path(execution.out, TIMINGS).exists() and not execution.overwrite:
        raise InputError(
            f"{execution.out} already holds timings; choose another --out, or give --overwrite"
        )
    experiment = request.experiment
    experiment = replace(experiment, epochs=experiment.epochs or _TIMED_EPOCHS)
    dataset = load_dataset(experiment, request.supplied.frames)
    setup = resolve(experiment, request.supplied, data=dataset)
    with request.evaluator() as evaluator:
        card = evaluator.card(setup)
    measurements = measure_throughput(setup, sweep, execution, request.listener)
    timings = Timings(dataset.name, dataset.fingerprint(), provenance(1, card=card), measurements)
    folder = Path(execution.out) if execution.out else new_folder(f"throughput-{dataset.name}")
    write_timings(timings, folder / TIMINGS)
    request.listener.say(f"stored in {folder}")
    return throughput_report(timings)
