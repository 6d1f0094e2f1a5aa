"""Metrics by name."""

import math
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
lazy from sklearn.metrics import get_scorer, get_scorer_names

from wineeval.data.target import Target
from wineeval.errors import InputError, require_known
from wineeval.experiment import Kind
from wineeval.protocol import curves
from wineeval.protocol import formulas as f
from wineeval.protocol.metric import Metric
from wineeval.protocol.outcome import Outcome
from wineeval.protocol.outside_metrics import Scorers, of_function, of_scorer


def _loss(name: str, title: str, compute: Callable[[Outcome], float], *tasks: str) -> Metric:
    return Metric(
        name, title, compute, tasks, False, (0.0, math.inf), compute in (f.log_loss, f.brier)
    )


def _of_positive(by_class: Callable[[Outcome], Any]) -> Callable[[Outcome], float]:
    return lambda outcome: f.positive_or_mean(by_class(outcome), outcome)


def _digits(number: float) -> str:
    """In full, so that a metric's name leads back to the same metric."""
    return np.format_float_positional(number, trim="-")


def _f_beta(beta: float) -> Metric:
    shown = _digits(beta)
    return Metric(f"f{shown}", f"F{shown}", _of_positive(lambda o: f.class_f(o, beta)))


def _within(gap: float) -> Metric:
    shown = _digits(gap)
    return Metric(f"within_{shown}", f"within {shown}", lambda o: f.within(o, gap), ("regress",))


_NUMBERS = ("regress", "ordered")
METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", "accuracy", f.accuracy),
        Metric("macro_f1", "macro-F1", lambda o: float(f.class_f(o).mean())),
        Metric("point_auc", "point AUC", f.net_of_folds(f.point_auc)),
        Metric("balanced_accuracy", "balanced accuracy", f.net_of_folds(f.balanced_accuracy)),
        Metric("precision", "precision", _of_positive(f.class_precision)),
        Metric("recall", "recall", _of_positive(f.class_recall)),
        Metric("weighted_f1", "weighted F1", f.weighted_f1),
        _f_beta(0.5),
        Metric("mcc", "MCC", f.net_of_folds(f.mcc), bounds=(-1.0, 1.0)),
        Metric("roc_auc", "ROC AUC", curves.roc_auc, needs_scores=True),
        Metric(
            "average_precision", "average precision", curves.average_precision, needs_scores=True
        ),
        _loss("log_loss", "log loss", f.log_loss, "classify"),
        _loss("brier", "Brier", f.brier, "classify"),
        Metric("cost", "cost", f.cost, ("costed",), False, (-math.inf, math.inf)),
        Metric("within_one", "within one class", f.within_one, ("ordered",)),
        Metric(
            "quadratic_kappa",
            "quadratic kappa",
            f.net_of_folds(f.quadratic_kappa),
            ("ordered",),
            True,
            (-1, 1),
        ),
        _loss("rmse", "RMSE", lambda o: math.sqrt(f.mse(o)), "regress"),
        _loss("mae", "MAE", lambda o: o.mean(np.abs(o.errors)), *_NUMBERS),
        _loss("mse", "MSE", f.mse, "regress"),
        _loss("mape", "MAPE", f.mape, "regress"),
        _loss("rmsle", "RMSLE", f.rmsle, "regress"),
        Metric("r2", "R2", f.r2, ("regress",), bounds=(-math.inf, 1.0)),
        Metric(
            "pearson_r",
            "Pearson r",
            partial(f.over_folds, f.pearson_r),
            ("regress",),
            bounds=(-1.0, 1.0),
        ),
        _within(0.5),
        _loss("level_mse", "level MSE", lambda o: f.mean_over_levels(o, o.errors**2), *_NUMBERS),
        _loss("level_mae", "level MAE", lambda o: f.mean_over_levels(o, abs(o.errors)), *_NUMBERS),
    )
}
BUILT_IN = frozenset(METRICS)
# A leaderboard's other columns.
_COLUMNS: tuple[str, ...] = (
    "model",
    "balance",
    "prepare",
    "status",
    "device",
    "note",
    "stacked",
    "fit_s",
)
_COLUMNS += ("recommended", "recommendation", "expected")
HEADLINE: dict[Kind, tuple[str, ...]] = {
    "classify": ("accuracy", "macro_f1", "point_auc"),
    "regress": ("rmse", "mae", "mse", "r2", "pearson_r"),
}
DEFAULT_SORT: dict[Kind, str] = {"classify": "macro_f1", "regress": "rmse"}
_FAMILIES = {r"f_?(\d*\.?\d+)": _f_beta, r"within[_:](\d*\.?\d+)": _within}


def spelled(name: str) -> str:
    return name if name in METRICS else name.strip().lower().replace("-", "_")


def find_metric(name: str, target: Target, scorers: Scorers = frozendict()) -> Metric:
    """Ours, a registered one, one of these `scorers`, or one of scikit-learn's."""
    if name in scorers:
        return of_scorer(name, scorers[name], target)
    name = spelled(name)
    metric = METRICS.get(name)
    for pattern, make in _FAMILIES.items():
        if metric is None and (match := re.fullmatch(pattern, name)):
            metric = make(float(match[1]))
    if metric is None:
        require_known("metric", [name], [*METRICS, *get_scorer_names()])
        return of_scorer(name, get_scorer(name), target, must_work=True)
    if not metric.suits(target):
        if "costed" in metric.tasks:
            raise InputError(f"{name} needs a run that was given --costs")
        if "ordered" in metric.tasks and target.kind == "classify":
            raise InputError(f"{name} needs ordered classes; give their order with --order")
        raise InputError(f"{name} is no metric for this task, which is to {target.kind}")
    return metric


def chosen_metrics(
    names: Iterable[str], target: Target, scorers: Scorers = frozendict()
) -> list[Metric]:
    """The headline metrics, ROC AUC for two classes, and then the named ones."""
    usual = [*HEADLINE[target.kind], *["roc_auc"] * (target.n_classes == 2)]
    found = [find_metric(name, target, scorers) for name in (*usual, *names)]
    return list({metric.name: metric for metric in found}.values())


def require_new_name(name: str) -> None:
    if name in BUILT_IN or name in _COLUMNS or not name.isidentifier():
        raise InputError(f"{name!r} cannot name a metric: use a new name of letters, digits and _")


def register_metric(
    name: str,
    function: Callable[[Any, Any], float],
    *,
    kind: Kind = "classify",
    higher_is_better: bool = True,
    probabilities: bool = False,
) -> None:
    """Add `function(truth, prediction)` as a metric. Both are arrays of the user's own labels.

    With `probabilities`, the second is [row, class] instead, classes in their sorted order; of
    two classes, a function that refuses that gets the later one's column.
    Raises InputError if the name is a built-in metric's, or the arguments do not fit.
    """
    require_new_name(name)
    require_known("kind of metric", [kind], HEADLINE)
    if not callable(function):
        raise InputError(f"the metric {name} needs a function of the truth and the prediction")
    if probabilities and kind == "regress":
        raise InputError(f"the metric {name} cannot have probabilities when regressing")
    METRICS[name] = of_function(name, function, kind, higher_is_better, probabilities)
