"""What is in a table, as tables and plots."""

from typing import Any

import numpy as np
import pandas as pd

from wineeval.analysis.explore import Exploration
from wineeval.report.axes import BLUE, colour, label, panels
from wineeval.report.blocks import Block, Heading, Notes, Plot, Table
from wineeval.report.report import Report

_MOST_PANELS, _MOST_CLASSES, _MOST_IN_MAP, _MOST_POINTS, _PAIRS = 16, 12, 30, 4000, 10


def exploration_report(found: Exploration) -> Report:
    tables, numbers = dict(found.tables), found.numbers
    matrix = tables["correlations"]
    tables["correlations"] = matrix.rename_axis("feature").reset_index(allow_duplicates=True)
    summary = tables["columns"]
    digits = dict.fromkeys(("mean", "sd", "min", "median", "max"), "{:.4g}".format)
    blocks: list[Block] = [
        Notes(found.notes),
        Table.of(summary, digits | {"skew": "{:.1f}".format}),
    ]
    shown = numbers.iloc[:, :_MOST_PANELS]
    size = (10, 2.1 * -(-shown.shape[1] // 4))
    which = (
        f"the first {_MOST_PANELS} numeric features"
        if shown.shape != numbers.shape
        else "the numeric features"
    )
    if shown.shape[1]:
        blocks.append(
            Plot("histograms", f"Histograms of {which}.", lambda f: _histograms(f, shown), size)
        )
    if "classes" in tables:
        blocks += [
            Heading("Class balance"),
            Table.of(tables["classes"], {"share": "{:.1%}".format}),
        ]
    if found.target is not None and shown.shape[1]:
        if "classes" in tables:
            means = tables["means by class"].iloc[:, : _MOST_CLASSES + 1]
            blocks += [
                Heading("Means by class"),
                Table.of(means, dict.fromkeys(means, "{:.4g}".format)),
            ]
        blocks.append(
            Plot("boxes", f"Box plots of {which}, by the target.", lambda f: _boxes(f, found), size)
        )
        blocks += [
            Heading("Correlation with the target"),
            Table.of(tables["strengths"], {"r": "{:.3f}".format}),
        ]
    if len(matrix) > 1:
        blocks += [Heading("Most correlated features"), Table.of(_strongest_pairs(matrix))]
        part = matrix.iloc[:_MOST_IN_MAP, :_MOST_IN_MAP]
        blocks.append(Plot("correlations", "Pearson's r.", lambda f: _heat_map(f, part), (8, 6.5)))
        if found.target is not None:
            caption = "The two features most correlated with the target."
            blocks.append(Plot("scatter", caption, lambda f: _scatter(f, found), (7, 4.8)))
    return Report(f"What is in {found.name}", blocks, tables)


def _strongest_pairs(matrix: pd.DataFrame) -> pd.DataFrame:
    first, second = np.triu_indices(len(matrix), 1)
    r = matrix.to_numpy()[first, second]
    top = np.argsort(-np.nan_to_num(np.abs(r)), kind="stable")[:_PAIRS]
    return pd.DataFrame(
        {"feature": matrix.index[first[top]], "and": matrix.index[second[top]], "r": r[top]}
    )


def _histograms(figure: Any, numbers: pd.DataFrame) -> None:
    for axes, (name, column) in zip(
        panels(figure, numbers.shape[1], 4), numbers.items(), strict=True
    ):
        axes.stairs(*np.histogram(column.dropna(), 30), fill=True, color=BLUE)
        axes.set_title(label(name))
        axes.locator_params(nbins=4)


def _groups(found: Exploration) -> dict[str, Any]:
    """The rows of the commonest classes, or of each level of a number."""
    assert found.target is not None and found.y is not None
    levels = found.target.levels(found.y)
    commonest = np.sort(np.argsort(-np.bincount(levels), kind="stable")[:_MOST_CLASSES])
    names = found.target.classes or [
        f"{found.y[levels == i].mean():.3g}" for i in range(levels.max() + 1)
    ]
    return {str(names[level]): levels == level for level in commonest}


def _boxes(figure: Any, found: Exploration) -> None:
    groups, numbers = _groups(found), found.numbers.iloc[:, :_MOST_PANELS]
    names = [label(name, 10) for name in groups]
    for axes, (name, column) in zip(
        panels(figure, numbers.shape[1], 4), numbers.items(), strict=True
    ):
        values = [column[rows].dropna().to_numpy() for rows in groups.values()]
        axes.boxplot(values, tick_labels=names, flierprops={"markersize": 2, "rasterized": True})
        axes.tick_params("x", rotation=90 * (sum(map(len, names)) > 20))
        axes.set_title(label(name))
        axes.locator_params("y", nbins=4)


def _heat_map(figure: Any, matrix: pd.DataFrame) -> None:
    axes, names = figure.subplots(), [label(name, 24) for name in matrix.index]
    figure.colorbar(axes.imshow(matrix.to_numpy(), cmap="RdBu_r", vmin=-1, vmax=1), shrink=0.7)
    axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
    axes.set_yticks(range(len(names)), names)
    for (row, column), r in np.ndenumerate(matrix.to_numpy()) if len(names) <= 15 else ():
        ink = "white" if abs(r) > 0.6 else "black"
        axes.text(column, row, f"{r:z.2f}", ha="center", va="center", color=ink, size=7)


def _scatter(figure: Any, found: Exploration) -> None:
    assert found.target is not None
    axes, pair, groups = figure.subplots(), found.numbers.iloc[:, :2], _groups(found)
    step = len(pair) // _MOST_POINTS + 1
    handles = [
        axes.scatter(
            *pair[rows][::step].to_numpy().T, 12, [colour(i)], alpha=0.6, lw=0, rasterized=True
        )
        for i, rows in enumerate(groups.values())
    ]
    title = label(found.target.name)
    figure.legend(
        handles, map(label, groups), title=title, loc="outside right upper", markerscale=2
    )
    axes.set(xlabel=label(pair.columns[0]), ylabel=label(pair.columns[1]))
