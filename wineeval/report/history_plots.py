"""One model's scores and times, commit by commit."""

import math
from typing import Any

import numpy as np

from wineeval.analysis.leaderboard import Board
from wineeval.analysis.timeline import TIME, Timeline
from wineeval.report.axes import GREY, RED, colour, label, slug
from wineeval.report.blocks import Plot
from wineeval.store.history import Entry

_GREEN = "#2ca02c"
_MOST_TICKS = 30
_CAPTION = (
    "{}, with 95% intervals. A red line marks the commit at which it got worse or slower, and a "
    "green one better or faster; shading follows a slide. A dotted line marks new data."
)


def commit_name(entry: Entry) -> str:
    revision = entry.revision
    return revision.commit[:8] + "+" * revision.dirty or entry.recorded[:19].replace("T", " ")


def model_plot(timeline: Timeline, model: str, name: str) -> Plot:
    measures = [*timeline.metrics, TIME]

    def draw(figure: Any) -> None:
        panels = figure.subplots(len(measures), sharex=True)
        keys = [key for key in timeline.trials if key.model == model]
        for axes, measure in zip(panels, measures, strict=True):
            for number, key in enumerate(keys):
                places, rows = list(timeline.trials[key]), timeline.trials[key].values()
                style = {"color": colour(number), "linewidth": 1, "markersize": 4}
                if measure == TIME:
                    axes.plot(places, list(map(timeline.seconds, rows)), ".-", **style)
                    continue
                values, lows, highs = np.transpose(
                    [
                        Board(timeline.entries[index].run).interval(trial, measure)
                        if measure in trial.scores
                        else [math.nan] * 3
                        for index, trial in zip(places, rows, strict=True)
                    ]
                )
                axes.plot(places, values, ".-", **style)
                axes.fill_between(places, lows, highs, color=colour(number), alpha=0.12, lw=0)
            _mark(axes, timeline, model, measure)
            title = "seconds" if measure == TIME else timeline.metrics[measure].title
            axes.set_ylabel(label(title, 20))
        panels[-1].set_ylim(0, panels[-1].get_ylim()[1] * 1.1)
        _name_commits(panels[-1], timeline, model)
        if len(keys) > 1:
            names = [label(key.name, 24) for key in keys]
            figure.legend(panels[-1].lines[: len(keys)], names, loc="outside right upper")

    return Plot(
        f"{name}-{slug(model)}", _CAPTION.format(model), draw, (10, 1 + 1.3 * len(measures))
    )


def _mark(axes: Any, timeline: Timeline, model: str, measure: str) -> None:
    for index in timeline.data_changes:
        axes.axvline(index, color=GREY, linestyle=":", zorder=0)
    for first, last, is_good in dict.fromkeys(
        (step.first, step.last, step.change in ("better", "faster"))
        for step in timeline.steps
        if step.trial.model == model and step.measure in (measure, "status")
    ):
        shade = _GREEN if is_good else RED
        axes.axvline(first, color=shade, linewidth=1.2, zorder=1)
        if last > first:
            axes.axvspan(first, last, color=shade, alpha=0.06, linewidth=0)


def _name_commits(axes: Any, timeline: Timeline, model: str) -> None:
    """Those with a step always, and as many others as have room."""
    marked = {step.first for step in timeline.steps if step.trial.model == model}
    every = math.ceil(len(timeline.entries) / _MOST_TICKS)
    spaced = range(0, len(timeline.entries), every)
    ticks = sorted(marked | {i for i in spaced if all(abs(i - m) >= every / 2 for m in marked)})
    names = [commit_name(timeline.entries[index]) for index in ticks]
    axes.set_xticks(ticks, names, rotation=60, ha="right", rotation_mode="anchor")
    for index, text in zip(ticks, axes.get_xticklabels(), strict=True):
        text.set_fontweight("bold" if index in marked else "normal")
