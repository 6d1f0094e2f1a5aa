"""What a rule learns from: answers to rows that the answering models were not trained on."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Floats, Ints
from wineeval.protocol.outcome import Outcome, Output
from wineeval.protocol.trial_id import TrialId


@dataclass(frozen=True)
class Lesson:
    """`counts` are the training rows of each class, and `shares` their real rates. `truth` is of
    the rows that each source `answers`, which may be none."""

    counts: Ints
    shares: Floats
    truth: Outcome
    answers: Mapping[TrialId, Output]

    @classmethod
    def of(
        cls, data: Dataset, train: Ints, rows: Ints, fit: Ints, answers: Mapping[TrialId, Output]
    ) -> Lesson:
        """`fit` numbers the fit that answered each of the `rows`."""
        k, y = data.target.n_classes, data.y[rows]
        counts = np.bincount(data.y[train], minlength=k) if k else train[:0]
        sizes = counts.astype(float)
        if k and data.weight is not None and (total := data.weight[train].sum()):
            sizes = np.bincount(data.y[train], data.weight[train], k) * len(train) / total
        shares = np.maximum(sizes, 0.5) / len(train)
        weight = None if data.weight is None else data.weight[rows]
        truth = Outcome(data.target, y, Output(y), rows, weight)
        if len(rows):
            truth = Outcome.of(data.target, y, Output(y), weight).in_folds(fit)
        return cls(counts, shares, truth, answers)

    def answered(self, output: Output) -> Outcome:
        return replace(self.truth, output=output)
