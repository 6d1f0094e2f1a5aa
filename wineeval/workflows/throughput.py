"""`throughput`: careful timings of fitting and predicting."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from wineeval.data.dataset import load_dataset
from wineeval.engine.setup import resolve
from wineeval.engine.throughput import measure_throughput
from wineeval.errors import InputError
from wineeval.experiment import Kind, Sweep
from wineeval.report.report import Report
from wineeval.report.speeds import throughput_report
from wineeval.store.folders import new_folder
from wineeval.store.provenance import provenance
from wineeval.store.timings import TIMINGS, Timings, write_timings
from wineeval.workflows.config import PathLike
from wineeval.workflows.keywords import ByRow, Data, Models, Names, with_options
from wineeval.workflows.request import Request

_TIMED_EPOCHS = 10


@with_options
def throughput(
    data: Data = None,
    rows: int | str | Sequence[int] | None = None,
    stacks: int | str | Sequence[int] | None = None,
    samples: int | None = None,
    *,
    y: ByRow = None,
    target: str | None = None,
    kind: Kind | None = None,
    bins: float | str | Sequence[float] | None = None,
    order: Names | None = None,
    positive: str | float | bool | None = None,
    na_label: str | None = None,
    features: Names | None = None,
    drop: Names | None = None,
    sheet: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    date_order: str | None = None,
    models: Models = None,
    set: Mapping[str, Any] | None = None,
    epochs: int | None = None,
    seed: int | None = None,
    device: str | None = None,
    timeout: float | None = None,
    out: PathLike | None = None,
    overwrite: bool | None = None,
    config: PathLike | None = None,
    quiet: bool | None = None,
) -> Report:
    """Time each model's fitting and predicting alone, and store the samples for `compare`.

    `rows` lists the table sizes, and `stacks` how many ANNs train at once on a card. The ANNs
    train 10 epochs unless told.
    """
    request = Request.of(locals())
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
