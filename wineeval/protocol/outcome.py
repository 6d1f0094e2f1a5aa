"""Predictions beside the truth: what a metric is computed from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Floats, Ints
from wineeval.data.target import Target, Values


def ratio(top: Any, bottom: Any) -> Floats:
    """Zero where the bottom, and so the top, is zero."""
    return top / np.where(bottom == 0, 1, bottom)


@dataclass(frozen=True)
class Output:
    """A model's answers. `scores` has a column for every class of the data set: probabilities,
    or decision values where `are_probabilities` is false."""

    prediction: Values
    scores: Floats | None = None
    are_probabilities: bool = False

    @classmethod
    def of_probabilities(cls, probabilities: Floats) -> Output:
        return cls(probabilities.argmax(axis=1), probabilities, True)

    @classmethod
    def joined(cls, parts: list[Output]) -> Output:
        prediction = np.concatenate([part.prediction for part in parts])
        scores = [part.scores for part in parts if part.scores is not None]
        if len(scores) < len(parts):
            return cls(prediction)
        return cls(prediction, np.concatenate(scores), all(p.are_probabilities for p in parts))

    def take(self, rows: Any) -> Output:
        scores = None if self.scores is None else self.scores[rows]
        return Output(self.prediction[rows], scores, self.are_probabilities)


@dataclass(frozen=True)
class Outcome:
    """`levels` are the truth's, fixed before any rows are taken. `fold` says which fit answered
    each row, and `is_uneven` that the folds differ in their classes' shares."""

    target: Target
    truth: Values
    output: Output
    levels: Ints
    weight: Floats | None = None
    fold: Ints | None = None
    is_uneven: bool = False

    @classmethod
    def of(
        cls, target: Target, truth: Values, output: Output, weight: Floats | None = None
    ) -> Outcome:
        return cls(target, truth, output, target.levels(truth), weight)

    @classmethod
    def pooled(cls, data: Dataset, tested: Sequence[Ints], outputs: Sequence[Output]) -> Outcome:
        """Of each fold's rows and its answers to them."""
        rows = np.concatenate(tested)
        weight = None if data.weight is None else data.weight[rows]
        whole = cls.of(data.target, data.y[rows], Output.joined(list(outputs)), weight)
        return whole.in_folds(np.repeat(np.arange(len(tested)), list(map(len, tested))))

    def in_folds(self, fold: Ints) -> Outcome:
        if not (k := self.target.n_classes):
            return replace(self, fold=fold)
        counts = np.bincount(fold * k + self.truth, minlength=(fold.max() + 1) * k).reshape(-1, k)
        due = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / len(fold)
        # Stratifying leaves less than this, but for groups too large to deal evenly.
        is_uneven = (np.abs(counts - due) > np.maximum(3, np.sqrt(due))).any()
        return replace(self, fold=fold, is_uneven=bool(is_uneven))

    def take(self, rows: Any) -> Outcome:
        weight, fold = (None if each is None else each[rows] for each in (self.weight, self.fold))
        truth, output, levels = self.truth[rows], self.output.take(rows), self.levels[rows]
        return Outcome(self.target, truth, output, levels, weight, fold, self.is_uneven)

    @cached_property
    def folds(self) -> list[Outcome]:
        if self.fold is None:
            return [self]
        whole = replace(self, fold=None, is_uneven=False)
        return [whole.take(rows) for rows in self.fold_rows]

    @cached_property
    def fold_rows(self) -> list[Ints]:
        if self.fold is None:
            return [np.arange(len(self.truth))]
        return [np.flatnonzero(self.fold == n) for n in np.flatnonzero(np.bincount(self.fold))]

    def mean(self, values: Any) -> float:
        """Of a value for each row."""
        return float(
            values.mean() if self.weight is None else ratio(values @ self.weight, self.weight.sum())
        )

    def without_scores(self) -> Outcome:
        return replace(self, output=Output(self.output.prediction))

    @cached_property
    def confusion(self) -> Any:
        """[true class, predicted class], over the data set's whole label set."""
        k = self.target.n_classes
        cells = self.truth * k + self.output.prediction
        return np.bincount(cells, self.weight, k * k).reshape(k, k)

    @cached_property
    def tallies(self) -> tuple[Any, Any, Any]:
        """For each class: rows predicted rightly, rows that are it, rows predicted as it."""
        return self.confusion.diagonal(), self.confusion.sum(axis=1), self.confusion.sum(axis=0)

    @cached_property
    def errors(self) -> Floats:
        return self.target.as_numbers(self.output.prediction) - self.target.as_numbers(self.truth)
