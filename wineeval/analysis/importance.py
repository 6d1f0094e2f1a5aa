"""Permutation importance on held-out rows, and learning curves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Floats, Ints
from wineeval.data.shuffle import seed_for, shuffled
from wineeval.engine.refit import Refit
from wineeval.engine.trials import as_balanced
from wineeval.models.model import Fitted
from wineeval.protocol.folds import Fold
from wineeval.protocol.metrics import Metric
from wineeval.protocol.outcome import Outcome, Output
from wineeval.store.record import Key

SHUFFLES = 5
MOST_ROWS = 2000
SHARES = (0.01, *(tenths / 10 for tenths in range(1, 11)))
_CELLS_AT_ONCE = 4_000_000


def permutation_importance(refit: Refit, key: Key) -> pd.DataFrame:
    """How much worse the pooled score is with each column shuffled among a fold's test rows."""
    data, metric = refit.plan.data, refit.metric
    folds = [replace(fold, test=_at_most(fold.test)) for fold in _first_repeat(refit)]
    probe = _Answers(key[2], metric.needs_scores)
    answers = [fold.probed for fold in refit.folds(key, folds, probe.shuffling, "importances")]
    truth = data.y[np.concatenate([fold.test for fold in folds])]
    intact, *scores = (_pooled(metric, data, truth, parts) for parts in zip(*answers, strict=True))
    losses = metric.sign * (intact - np.reshape(scores, (-1, SHUFFLES)))  # [column, shuffle]
    table = {"feature": data.schema.names, "importance": losses.mean(axis=1)}
    frame = pd.DataFrame(table | {"sd": losses.std(axis=1, ddof=1)})
    return frame.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def learning_curve(refit: Refit, key: Key) -> pd.DataFrame:
    """Scores and times on nested shares of each fold's training rows."""
    data, metric, outer = refit.plan.data, refit.metric, _first_repeat(refit)
    orders = [_by_turns(data, fold.train) for fold in outer]
    # A tiny share may have too few groups for inner folds, or fewer rows than a model needs.
    shares = [s for s in SHARES if s == 1 or s * min(map(len, orders)) >= 10]
    folds = [
        Fold(
            len(shares) - 1 - index,
            fold.number,
            np.sort(order[: round(share * len(order))]),
            fold.test,
        )
        for index, share in enumerate(shares)
        for fold, order in zip(outer, orders, strict=True)
    ]
    probe = _Answers(key[2], metric.needs_scores)
    results = refit.folds(key, folds, probe.on_training_rows, "learning curve")
    rows = []
    for index, share in enumerate(shares):
        at = slice(index * len(outer), (index + 1) * len(outer))
        pairs = list(zip(folds[at], results[at], strict=True))
        trained = data.y[np.concatenate([_at_most(fold.train) for fold, _ in pairs])]
        tested = data.y[np.concatenate([fold.test for fold, _ in pairs])]
        answers = [probe.balanced(result.output, fold, data) for fold, result in pairs]
        rows.append(
            {
                "share": share,
                "rows": round(float(np.mean([len(fold.train) for fold, _ in pairs]))),
                "train": _pooled(metric, data, trained, [result.probed for _, result in pairs]),
                "test": _pooled(metric, data, tested, answers),
                **{t: np.mean([r.facts[t] for _, r in pairs]) for t in ("fit_s", "predict_s")},
            }
        )
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class _Answers:
    """Probes that run in the worker, while the fitted model is at hand."""

    balance: str
    keep_scores: bool

    def balanced(self, output: Output, fold: Fold, data: Dataset) -> Output:
        if k := data.target.n_classes:
            output = as_balanced(output, self.balance, np.bincount(data.y[fold.train], minlength=k))
        return output if self.keep_scores else Output(output.prediction)

    def on_training_rows(self, fitted: Fitted, fold: Fold, data: Dataset) -> Output:
        return self._predict(fitted, data.x[_at_most(fold.train)], fold, data)

    def shuffling(self, fitted: Fitted, fold: Fold, data: Dataset) -> list[Output]:
        """For the intact rows, then for each column's shuffles."""
        coded, preparer = data.x[fold.test], fitted.predictor.preparer
        intact, size = self._predict(fitted, coded, fold, data), len(coded)
        used = range(coded.shape[1]) if preparer is None else np.unique(preparer.origins).tolist()
        orders = [shuffled(size, seed_for(fold.number, turn)) for turn in range(SHUFFLES)]
        wanted = [(column, turn) for column in used for turn in range(SHUFFLES)]
        answers = [intact] * (1 + coded.shape[1] * SHUFFLES)
        step = max(1, _CELLS_AT_ONCE // coded.size)
        for start in range(0, len(wanted), step):
            batch = wanted[start : start + step]
            copies = np.tile(coded, (len(batch), 1, 1))
            for copy, (column, turn) in zip(copies, batch, strict=True):
                copy[:, column] = coded[orders[turn], column]
            output = self._predict(fitted, copies.reshape(-1, coded.shape[1]), fold, data)
            for index, (column, turn) in enumerate(batch):
                rows = slice(index * size, (index + 1) * size)
                answers[1 + column * SHUFFLES + turn] = output.take(rows)
        return answers

    def _predict(self, fitted: Fitted, coded: Floats, fold: Fold, data: Dataset) -> Output:
        return self.balanced(fitted.predictor.predict(coded, data.schema), fold, data)


def _first_repeat(refit: Refit) -> list[Fold]:
    return [fold for fold in refit.plan.folds if fold.repeat == 0]


def _at_most(rows: Ints) -> Ints:
    return rows if len(rows) <= MOST_ROWS else rows[shuffled(len(rows), 0)[:MOST_ROWS]]


def _by_turns(data: Dataset, rows: Ints) -> Ints:
    """The rows in a random order, any beginning of which holds each level in its share."""
    rows = rows[shuffled(len(rows), 1)]
    levels = pd.Series(data.target.levels(data.y[rows]))
    places = (levels.groupby(levels).cumcount() + 0.5) / levels.map(levels.value_counts())
    return rows[np.argsort(places.to_numpy(), kind="stable")]


def _pooled(metric: Metric, data: Dataset, truth: Any, parts: Any) -> float:
    return metric.compute(Outcome.of(data.target, truth, Output.joined(list(parts))))
