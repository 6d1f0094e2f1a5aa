"""Predictions beside the truth: what a metric is computed from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from wineeval.data.schema import Floats, Ints
from wineeval.data.target import Target, Values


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
    """`levels` are the truth's, fixed before any rows are taken."""

    target: Target
    truth: Values
    output: Output
    levels: Ints

    @classmethod
    def of(cls, target: Target, truth: Values, output: Output) -> Outcome:
        return cls(target, truth, output, target.levels(truth))

    def take(self, rows: Any) -> Outcome:
        return Outcome(self.target, self.truth[rows], self.output.take(rows), self.levels[rows])

    def without_scores(self) -> Outcome:
        return replace(self, output=Output(self.output.prediction))

    @cached_property
    def confusion(self) -> Ints:
        """[true class, predicted class], over the data set's whole label set."""
        k = self.target.n_classes
        return np.bincount(self.truth * k + self.output.prediction, minlength=k * k).reshape(k, k)

    @cached_property
    def tallies(self) -> tuple[Ints, Ints, Ints]:
        """For each class: rows predicted rightly, rows that are it, rows predicted as it."""
        return self.confusion.diagonal(), self.confusion.sum(axis=1), self.confusion.sum(axis=0)

    @cached_property
    def errors(self) -> Floats:
        return self.target.as_numbers(self.output.prediction) - self.target.as_numbers(self.truth)
