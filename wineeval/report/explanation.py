"""The sections of `explain`, and the audit."""

from dataclasses import replace
from typing import Any

import pandas as pd
lazy from sklearn.tree import plot_tree

from wineeval.analysis.leaderboard import with_decisions
from wineeval.engine.rules_and_coefficients import Tree
from wineeval.engine.shortcuts import Audit
from wineeval.report.axes import BLUE, GREY, RED, bars, label
from wineeval.report.blocks import (
    Block,
    Heading,
    Notes,
    Paragraph,
    Plot,
    Table,
    percent,
    short,
    signed,
)
from wineeval.report.report import Report
from wineeval.wording import counted
from wineeval.wording import figure as shown

_MOST_FEATURES = 25


def importance_blocks(trial: str, metric: str, table: pd.DataFrame) -> list[Block]:
    top = table[:_MOST_FEATURES]

    def draw(figure: Any) -> None:
        axes = figure.subplots()
        bars(axes, top["feature"].tolist(), top["importance"], xerr=top["sd"], color=BLUE)
        axes.set_xlabel(f"{metric} lost when the column is shuffled")

    places = dict.fromkeys(("importance", "sd"), lambda v: shown(v, 4 if abs(v) < 1 else None))
    return [
        Heading(f"Permutation importance of {trial}: {metric} lost on held-out rows"),
        Table.of(top, places),
        Plot("importance", f"Permutation importance of {trial}.", draw, (7, 0.9 + 0.25 * len(top))),
    ]


def curve_blocks(trial: str, metric: str, table: pd.DataFrame) -> list[Block]:
    shown = table.copy()
    folds, tested = (int(shown.pop(name).iloc[0]) for name in ("folds", "test_rows"))

    def draw(figure: Any) -> None:
        panels = zip(
            figure.subplots(1, 2), (("train", "test"), ("fit_s", "predict_s")), strict=True
        )
        for (axes, names), title in zip(panels, (metric, "seconds"), strict=True):
            for name, shade in zip(names, (BLUE, RED), strict=True):
                axes.plot(
                    table["rows"], table[name], "o-", color=shade, label=name.removesuffix("_s")
                )
            axes.set(xlabel="training rows", ylabel=title)
            axes.legend()

    return [
        Heading(f"Learning curve of {trial}: {metric}"),
        Paragraph(f"On {counted(folds, 'fold')}, with {counted(tested, 'test row')}."),
        Table.of(shown, {"share": percent, "fit_s": short, "predict_s": short}),
        Plot("learning-curve", f"Learning curve of {trial}.", draw, (9, 3.4)),
    ]


def tree_blocks(trial: str, tree: Tree, depth: int) -> list[Block]:
    levels = min(depth, 4)

    def draw(figure: Any) -> None:
        plot_tree(
            tree.estimator,
            max_depth=levels - 1,
            feature_names=[label(name, 22) for name in tree.features],
            class_names=tree.classes and [label(name, 14) for name in tree.classes],
            impurity=False,
            filled=True,
            rounded=True,
            fontsize=8,
            precision=3,
            ax=figure.subplots(),
        )
        for text in figure.axes[0].texts if tree.classes else ():
            lines = text.get_text().splitlines()  # the counts of every class would crowd the box
            if len(lines) > 2:
                ends = next(i for i, line in enumerate(lines) if line.startswith("value"))
                text.set_text("\n".join([*lines[:ends], lines[-1]]))

    size = (max(6, 2.2 * 2 ** (levels - 1)), 1.2 * (levels + 1))
    return [
        Heading(
            f"The top of {trial}, fitted on all rows ({tree.estimator.get_depth()} levels in all)"
        ),
        Table.of(tree.rules(depth), {"share": percent}),
        Plot("tree", f"The first {levels} levels of {trial}.", draw, size),
    ]


def subset_blocks(trial: str, tables: dict[str, pd.DataFrame]) -> list[Block]:
    errors = dict.fromkeys(("fitted_mse", "held_out_mse"), "{:.5g}".format)
    slopes = tables["coefficients"]
    return [
        Heading(f"Best columns of {trial} at each size"),
        Table.of(tables["subsets"], errors),
        Heading(f"Coefficients of {trial} at its chosen size, in the columns' own units"),
        Table.of(slopes, dict.fromkeys(slopes, "{:.5g}".format)),
    ]


def audit_report(audit: Audit) -> Report:
    table = Table.of(audit.table, {"inflation": signed, "twins": percent})
    headers = ["shortcut", "model", "metric", "honest", "with it", "gain", "twins"]
    blocks: list[Block] = [replace(table, headers=headers)]
    key = "gain: how much better the shortcut looks. twins: test rows with a copy in training."
    if len(audit.table):
        rows = audit.table[audit.table["metric"] == audit.table["metric"][0]]

        def draw(figure: Any) -> None:
            axes, names = figure.subplots(), (rows["shortcut"] + ", " + rows["model"]).tolist()
            bars(
                axes, names, rows["with_shortcut"], color=RED, label="with the shortcut", height=0.7
            )
            axes.barh(range(len(rows)), rows["honest"], 0.35, color=GREY, label="honest")
            axes.set_xlabel(rows["metric"].iloc[0])
            figure.legend(loc="outside upper right", ncols=2)

        blocks.append(
            Plot(
                "audit", "Each shortcut beside the honest score.", draw, (8, 1.2 + 0.35 * len(rows))
            )
        )
    return Report(
        f"Audit of {audit.name}",
        [*blocks, Notes([key, *audit.notes])],
        {"audit": with_decisions(audit.table, audit.decisions)},
    )
