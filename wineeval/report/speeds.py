"""The report of `throughput`."""

from dataclasses import replace
from typing import Any

import pandas as pd

from wineeval.analysis.speeds import rates
from wineeval.report.axes import colour, label, logarithmic
from wineeval.report.blocks import Block, Notes, Plot, Table, percent, short
from wineeval.report.report import Report
from wineeval.store.timings import Timings

_HEADERS = {
    "rows_per_s": "rows/s",
    "spread": "spread",
    "samples_per_s": "samples/s",
    "predict_rows_per_s": "predict/s",
    "latency_ms": "1 row ms",
    "peak_mb": "MB",
}


def throughput_report(timings: Timings) -> Report:
    frame = rates(timings)
    measured, plain = frame[frame["status"] == "ok"], ["model", "device", "rows", "stack"]
    formats = dict.fromkeys(_HEADERS, short) | {"spread": percent, "peak_mb": "{:,.0f}".format}
    table = Table.of(measured[[*plain, *_HEADERS]], formats)
    hardware = timings.provenance["hardware"]
    notes = [
        "Medians, on one core. spread: the fit times' interquartile range over their median.",
        "A stack's rates count all its members. MB: how far memory grew during a fit.",
        f"Timed on {hardware['cpu']}" + (f" and {hardware['gpu']}." if "gpu" in hardware else "."),
        *(f"{m.name}: {m.status} {m.note}" for m in timings.measurements if m.status != "ok"),
    ]
    blocks: list[Block] = [replace(table, headers=[*plain, *_HEADERS.values()]), Notes(notes)]
    if len(measured):
        caption = "Rows a second by table size. Dashed lines are stacks."
        blocks.append(Plot("throughput", caption, lambda figure: _draw(figure, measured), (10, 5)))
    failed = bool(frame["status"].isin(["failed", "timeout"]).any())
    return Report(f"Throughput on {timings.data}", blocks, {"throughput": frame}, failed)


def _draw(figure: Any, frame: pd.DataFrame) -> None:
    training, predicting = figure.subplots(1, 2)
    models, handles, names = list(dict.fromkeys(frame["model"])), [], []
    for (model, device, stack), rows in frame.groupby(["model", "device", "stack"], sort=False):
        style = {"color": colour(models.index(model)), "marker": "o" if device == "cpu" else "^"}
        line = "-" if stack == 1 else "--" if stack == frame["stack"].max() else ":"
        handles += training.plot(rows["rows"], rows["rows_per_s"], linestyle=line, **style)
        names.append(label(model) + f" x {stack}" * (stack > 1) + f", {device}" * (device != "cpu"))
        if stack == frame["stack"][frame["model"] == model].min():
            predicting.plot(rows["rows"], rows["predict_rows_per_s"], **style)
    for axes, title in ((training, "training"), (predicting, "prediction")):
        axes.set(title=title, xlabel="rows", ylabel="rows a second")
        logarithmic(axes, "x", "y")
    figure.legend(handles, names, loc="outside right upper")
