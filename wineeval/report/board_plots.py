"""Plots of a whole leaderboard."""

from typing import Any

import numpy as np

from wineeval.analysis.leaderboard import Board
from wineeval.report.axes import BLUE, GREY, colour, label, logarithmic
from wineeval.report.blocks import Plot

_MOST_INTERVALS = 30
_MARKERS = "os^vDP*X"


def intervals_plot(board: Board, top: int | None) -> Plot:
    trials, name = board.ranked[:top][:_MOST_INTERVALS], board.record.sort

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        values, lows, highs = np.array([board.interval(trial, name) for trial in trials]).T
        colours = [BLUE if board.is_tied(trial) else GREY for trial in trials]
        axes.hlines(range(len(trials)), lows, highs, colours)
        axes.scatter(values, range(len(trials)), c=colours, zorder=3)
        axes.set_yticks(range(len(trials)), [label(trial.name, 50) for trial in trials])
        axes.set(xlabel=board.record.metrics[name].title, ylim=(len(trials) - 0.4, -0.6))
        axes.grid(axis="x", alpha=0.3)

    caption = f"The best {len(trials)}, with 95% intervals. Blue ones cannot be told from the best."
    return Plot("intervals", caption, draw, (8, 0.9 + 0.2 * len(trials)))


def cost_plot(board: Board) -> Plot:
    def draw(figure: Any) -> None:
        axes = figure.subplots()
        models = list(dict.fromkeys(trial.id.model for trial in board.ranked))
        balances = list(dict.fromkeys(trial.id.balance for trial in board.record.trials))
        for trial in board.ranked:
            edge = colour(models.index(trial.id.model))
            style = {"marker": _MARKERS[balances.index(trial.id.balance) % len(_MARKERS)]}
            face = "none" if trial.stacked else edge
            axes.plot(trial.mean("fit_s"), board.value(trial), color=edge, mfc=face, **style)
        keys = [(label(model), colour(index), "o") for index, model in enumerate(models)]
        if len(balances) > 1:
            keys += [
                (name, "black", _MARKERS[i % len(_MARKERS)]) for i, name in enumerate(balances)
            ]
        handles = [axes.plot([], [], marker, color=shade)[0] for _, shade, marker in keys]
        figure.legend(handles, [name for name, _, _ in keys], loc="outside right upper")
        axes.set(xlabel="seconds for one fit", ylabel=board.record.metrics[board.record.sort].title)
        logarithmic(axes, "x")
        axes.grid(alpha=0.3)

    caption = "Quality against training cost."
    caption += " A hollow mark is a share of a stack's time." * any(t.stacked for t in board.ranked)
    return Plot("cost", caption, draw)
