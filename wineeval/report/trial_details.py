"""One trial up close: its errors, its curves and what its folds chose."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from wineeval.protocol import formulas
from wineeval.protocol.curves import ranked_counts
from wineeval.protocol.outcome import Outcome, ratio
from wineeval.report.axes import BLUE, GREY, RED, colour, label, panels, slug
from wineeval.report.blocks import Block, Plot, Table
from wineeval.store.record import Record
from wineeval.store.trial import Curves, Trial

_MOST_CURVES, _MOST_TICKS, _MOST_VIOLINS, _MOST_POINTS = 8, 15, 12, 3000
_MOST_GROUPS, _ROWS_TO_A_GROUP, _Z = 10, 40, 1.96


def trial_blocks(record: Record, trial: Trial, place: int) -> list[Block]:
    found = record.predictions_of(trial)
    outcome = found.outcome.in_folds(found.repeat * (found.fold.max() + 1) + found.fold)
    stem = f"{place}-{slug(trial.name)}"
    blocks: list[Block] = []
    if outcome.target.kind == "classify":
        caption = f"{trial.name}: confusion matrix, and ROC curves with the single point marked."
        blocks += [Plot(f"errors-{stem}", caption, lambda f: _classes(f, outcome), (9, 4))]
        blocks += [Table.of(_by_class(outcome))]
        if outcome.output.are_probabilities:
            caption = (
                f"{trial.name}: calibration. Rows are grouped by their probability; where that is "
                "true, a group lies on the diagonal. Bars are 95% intervals."
            )
            rows = outcome.take(found.repeat == found.repeat[0])
            blocks += [Plot(f"calibration-{stem}", caption, lambda f: _rates(f, rows), (5.5, 4))]
    else:
        caption = f"{trial.name}: predicted against true."
        blocks += [Plot(f"errors-{stem}", caption, lambda f: _numbers(f, outcome), (6, 4.2))]
    if curves := record.curves_of(trial):
        caption = f"{trial.name} by epoch, one line for each fold."
        blocks += [Plot(f"epochs-{stem}", caption, lambda f: _epochs(f, curves), (9, 3.2))]
    return blocks


def choices(trials: list[Trial], folds_each_repeat: int) -> pd.DataFrame:
    """What each fold's search chose; empty where nothing was searched."""
    rows = []
    for trial in trials:
        for index in range(len(trial.fits.get("search_s", ()))):
            parts = (
                [f"{k}={v}" for k, v in trial.fits["chosen"][index].items()]
                if "chosen" in trial.fits
                else []
            )
            parts += trial.fits["features"][index] if "features" in trial.fits else []
            repeat, fold = divmod(index, folds_each_repeat)
            rows.append(
                {"trial": trial.name, "repeat": repeat, "fold": fold, "chose": ", ".join(parts)}
            )
    return pd.DataFrame(rows)


def reliability(outcome: Outcome, code: int) -> pd.DataFrame:
    """Rows in equal groups by that class's probability: its mean, the class's real share, and
    Wilson's interval for that."""
    assert outcome.output.scores is not None
    weight = np.ones(len(outcome.truth)) if outcome.weight is None else outcome.weight
    said, is_it = outcome.output.scores[:, code], outcome.truth == code
    parts = {"said": said * weight, "real": is_it * weight, "size": weight, "squares": weight**2}
    count = int(np.clip(len(said) // _ROWS_TO_A_GROUP, 2, _MOST_GROUPS))
    groups = np.searchsorted(np.quantile(said, np.arange(1, count) / count), said)
    sums = pd.DataFrame(parts).groupby(groups).sum().query("size > 0")
    real, slack = sums["real"] / sums["size"], _Z**2 * sums["squares"] / sums["size"] ** 2
    middle = (real + slack / 2) / (1 + slack)
    half = np.sqrt(slack * real * (1 - real) + slack**2 / 4) / (1 + slack)
    ends = {"low": middle - half, "high": middle + half}
    return pd.DataFrame({"said": sums["said"] / sums["size"], "real": real, **ends})


def _by_class(outcome: Outcome) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "class": map(str, outcome.target.classes),
            "test rows": np.bincount(outcome.truth, minlength=outcome.target.n_classes),
            "precision": formulas.class_precision(outcome),
            "recall": formulas.class_recall(outcome),
            "F1": formulas.class_f(outcome),
        }
    )


def _classes(figure: Any, outcome: Outcome) -> None:
    matrix, curves = figure.subplots(1, 2)
    counts, names = outcome.confusion, [label(name, 14) for name in outcome.target.classes]
    shares = ratio(counts, counts.sum(axis=1, keepdims=True))
    matrix.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    matrix.set(xlabel="predicted", ylabel="true")
    if len(names) <= _MOST_TICKS:
        slanted = {"rotation": 45, "ha": "right"} if max(map(len, names)) > 5 else {}
        matrix.set_xticks(range(len(names)), names, **slanted)
        matrix.set_yticks(range(len(names)), names)
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.6 else "black"
            matrix.text(column, row, f"{count:,.0f}", ha="center", va="center", color=ink, size=8)

    shown = _shown_classes(outcome)
    points = formulas.class_false_positive_rate(outcome), formulas.class_recall(outcome)
    handles, ranked = (
        [],
        outcome if outcome.output.scores is None else _ranked_within_folds(outcome),
    )
    for index, code in enumerate(shown):
        x, y = [0, points[0][code], 1], [0, points[1][code], 1]
        if outcome.output.scores is not None:
            hits, misses = ranked_counts(ranked, code)
            x, y = misses / misses[-1], hits / hits[-1]
        curves.plot(x, y, color=colour(index), linewidth=1.2)
        handles += curves.plot(
            points[0][code], points[1][code], "o", color=colour(index), mec="black", zorder=3
        )
    curves.plot([0, 1], [0, 1], ":", color=GREY)
    curves.set(xlabel="false positive rate", ylabel="true positive rate", aspect="equal")
    curves.legend(handles, [names[code] for code in shown], loc="lower right", title="class")


def _shown_classes(outcome: Outcome) -> list[int]:
    true, positive = outcome.tallies[1], outcome.target.positive
    commonest = np.sort(np.argsort(-true, kind="stable")[:_MOST_CURVES])
    return [c for c in (commonest if positive is None else [positive]) if 0 < true[c] < true.sum()]


def _rates(figure: Any, outcome: Outcome) -> None:
    axes, shown, handles, top = figure.subplots(), _shown_classes(outcome), [], 0.05
    for index, code in enumerate(shown):
        groups, shade = reliability(outcome, code), colour(index)
        axes.vlines(groups["said"], groups["low"], groups["high"], shade, lw=0.8, alpha=0.5)
        handles += axes.plot(groups["said"], groups["real"], "o-", color=shade, lw=1.2, ms=4)
        top = max(top, groups.max(axis=None))
    axes.plot([0, top], [0, top], ":", color=GREY)
    axes.set(xlabel="predicted probability", ylabel="real share", aspect="equal")
    names = [label(outcome.target.classes[code], 14) for code in shown]
    axes.legend(handles, names, loc="lower right", title="class")


def _ranked_within_folds(outcome: Outcome) -> Outcome:
    """So that one curve shows what the folds' own do."""
    ranks = pd.DataFrame(outcome.output.scores).groupby(outcome.fold).rank()
    shares = (ranks - 0.5) / ranks.groupby(outcome.fold).transform("count")
    return replace(outcome, output=replace(outcome.output, scores=shares.to_numpy()))


def _numbers(figure: Any, outcome: Outcome) -> None:
    axes, truth, predicted = figure.subplots(), outcome.truth, outcome.output.prediction
    levels = np.unique(truth)
    if 1 < len(levels) <= _MOST_VIOLINS:
        groups = [_thinned(predicted[truth == level]) for level in levels]
        axes.violinplot(groups, levels, widths=0.8 * np.diff(levels).min(), showmedians=True)
    else:
        axes.scatter(
            _thinned(truth), _thinned(predicted), 8, BLUE, alpha=0.4, linewidths=0, rasterized=True
        )
    axes.plot(levels[[0, -1]], levels[[0, -1]], ":", color=GREY)
    name = label(outcome.target.name)
    axes.set(xlabel=f"true {name}", ylabel=f"predicted {name}")


def _thinned(values: Any) -> Any:
    return values[:: len(values) // _MOST_POINTS + 1]


def _epochs(figure: Any, curves: Curves) -> None:
    measures = [name for name in ("loss", "accuracy") if f"train_{name}" in curves[0]]
    for axes, measure in zip(panels(figure, len(measures), 2), measures, strict=True):
        for part, title, shade in (("train", "training", BLUE), ("valid", "validation", RED)):
            series = [fold[f"{part}_{measure}"] for fold in curves if f"{part}_{measure}" in fold]
            for index, values in enumerate(series):
                name = None if index else title
                axes.plot(
                    range(1, len(values) + 1), values, color=shade, lw=0.9, alpha=0.7, label=name
                )
        axes.set(xlabel="epoch", ylabel=measure)
        axes.legend()
