"""Permutation importance on held-out rows, and learning curves."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Ints
from wineeval.data.shuffle import seed_for, shuffled
from wineeval.data.slices import slices
from wineeval.engine.evaluator import Evaluator
from wineeval.engine.fitting import FoldResult
from wineeval.engine.setup import Setup
from wineeval.models.model import Fitted
from wineeval.protocol.folds import Fold
from wineeval.protocol.metric import Metric
from wineeval.protocol.outcome import Outcome, Output
from wineeval.protocol.rules import Formula
from wineeval.protocol.trial_id import TrialId

SHUFFLES = 5
MOST_ROWS = 2000
# A curve fits each fold eleven times, and more test rows than this would hardly steady it.
ROWS_FOR_A_CURVE = 50_000
SHARES = (0.01, *(tenths / 10 for tenths in range(1, 11)))
_CELLS_AT_ONCE = 4_000_000


def permutation_importance(
    evaluator: Evaluator, setup: Setup, formula: Formula, metric: Metric
) -> pd.DataFrame:
    """How much worse the pooled score is with each column shuffled among a fold's test rows."""
    data = setup.data
    folds = [replace(fold, test=_at_most(fold.test)) for fold in _first_repeat(setup)]
    probe = _Answers(metric.needs_scores or bool(formula.rules)).shuffling
    found = evaluator.probe(setup, formula.fits(), folds, probe, "importances")
    answers = _answered(formula, found)
    tested = [fold.test for fold in folds]
    intact, *scores = (_pooled(metric, data, tested, parts) for parts in zip(*answers, strict=True))
    losses = metric.sign * (intact - np.reshape(scores, (-1, SHUFFLES)))  # [column, shuffle]
    table = {"feature": _shuffled_names(data), "importance": losses.mean(axis=1)}
    frame = pd.DataFrame(table | {"sd": losses.std(axis=1, ddof=1)})
    frame = frame[frame["feature"].isin(data.schema.names) | losses.any(axis=1)]
    return frame.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _curve_folds(setup: Setup) -> list[Fold]:
    """The last folds of the first repeat that have enough test rows between them."""
    folds = _first_repeat(setup)
    while sum(len(fold.test) for fold in folds[1:]) >= ROWS_FOR_A_CURVE:
        folds = folds[1:]
    return folds


def learning_curve(
    evaluator: Evaluator, setup: Setup, formula: Formula, metric: Metric
) -> pd.DataFrame:
    """Scores and times on nested shares of each fold's training rows."""
    data, outer = setup.data, _curve_folds(setup)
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
    probe = _Answers(metric.needs_scores or bool(formula.rules)).trained_and_tested
    found = evaluator.probe(setup, formula.fits(), folds, probe, "learning curve")
    answers, rows = _answered(formula, found), []
    for index, share in enumerate(shares):
        at = slice(index * len(outer), (index + 1) * len(outer))
        trained = [_at_most(fold.train) for fold in folds[at]]
        tested = [fold.test for fold in folds[at]]
        on_trained, on_tested = zip(*answers[at], strict=True)
        rows.append(
            {
                "share": share,
                "rows": round(float(np.mean([len(fold.train) for fold in folds[at]]))),
                "train": _pooled(metric, data, trained, on_trained),
                "test": _pooled(metric, data, tested, on_tested),
                **{
                    t: sum(np.mean([fold.facts[t] for fold in fit[at]]) for fit in found.values())
                    for t in ("fit_s", "predict_s")
                },
                "folds": len(outer),
                "test_rows": sum(map(len, tested)),
            }
        )
    return pd.DataFrame(rows)


@dataclass(frozen=True)
class _Answers:
    """Probes that run in the worker, while the fitted model is at hand."""

    keep_scores: bool

    def trained_and_tested(self, fitted: Fitted, fold: Fold, data: Dataset) -> list[Output]:
        sides = (_at_most(fold.train), fold.test)
        return [self._kept(fitted.predictor.predict_rows(data, rows)) for rows in sides]

    def shuffling(self, fitted: Fitted, fold: Fold, data: Dataset) -> list[Output]:
        """For the intact rows, then for each column's shuffles."""
        predictor, names = fitted.predictor, _shuffled_names(data)
        coded, table = data.x[fold.test], predictor.table(data, fold.test)
        intact, size = self._kept(predictor.predict_rows(data, fold.test)), len(coded)
        used = predictor.columns(data.schema)
        orders = [shuffled(size, seed_for(fold.number, turn)) for turn in range(SHUFFLES)]
        wanted = [(i, t) for i, name in enumerate(names) if name in used for t in range(SHUFFLES)]
        answers = [intact] * (1 + len(names) * SHUFFLES)
        for batch in (wanted[part] for part in slices(len(wanted), _CELLS_AT_ONCE, coded.size)):
            copies, tables = np.tile(coded, (len(batch), 1, 1)), []
            for copy, (column, turn) in zip(copies, batch, strict=True):
                if column < coded.shape[1]:
                    copy[:, column] = coded[orders[turn], column]
                if table is not None:
                    tables.append(table.reset_index(drop=True))
                    tables[-1][names[column]] = table[names[column]].array.take(orders[turn])
            stacked = pd.concat(tables, ignore_index=True) if tables else None
            output = predictor.predict(copies.reshape(-1, coded.shape[1]), data.schema, stacked)
            output = self._kept(output)
            for index, (column, turn) in enumerate(batch):
                rows = slice(index * size, (index + 1) * size)
                answers[1 + column * SHUFFLES + turn] = output.take(rows)
        return answers

    def _kept(self, output: Output) -> Output:
        return output if self.keep_scores else Output(output.prediction)


def _answered(formula: Formula, found: dict[TrialId, list[FoldResult]]) -> list[list[Output]]:
    """[fold][what the probe asked]: the trial's answers, from those of its fits."""

    def answer(fold: int, asked: int) -> Output:
        return formula.answer(lambda fit: found[fit][fold].probed[asked])

    folds = enumerate(next(iter(found.values())))
    return [[answer(n, asked) for asked in range(len(fold.probed))] for n, fold in folds]


def _shuffled_names(data: Dataset) -> list[str]:
    """The features, then the other columns that a user's model may have asked for."""
    own = data.own.columns if data.own else []
    return [*data.schema.names, *(c.read.name for c in own if c.role == "withheld")]


def _first_repeat(setup: Setup) -> list[Fold]:
    return [fold for fold in setup.folds if fold.repeat == 0]


def _at_most(rows: Ints) -> Ints:
    return rows if len(rows) <= MOST_ROWS else rows[shuffled(len(rows), 0)[:MOST_ROWS]]


def _by_turns(data: Dataset, rows: Ints) -> Ints:
    """The rows in a random order, any beginning of which holds each level in its share."""
    rows = rows[shuffled(len(rows), 1)]
    levels = pd.Series(data.target.levels(data.y[rows]))
    places = (levels.groupby(levels).cumcount() + 0.5) / levels.map(levels.value_counts())
    return rows[np.argsort(places.to_numpy(), kind="stable")]


def _pooled(metric: Metric, data: Dataset, rows: list[Ints], parts: Any) -> float:
    return metric.compute(Outcome.pooled(data, rows, parts))
