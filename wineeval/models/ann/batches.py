"""The members' rows, the order in which each sees its own, and what a trainer does with them."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from wineeval.models.ann.layout import Layout
from wineeval.models.ann.spec import Member


class Table:
    """Each member's training rows and then its validation rows, in one copy."""

    def __init__(self, members: Sequence[Member], width: int, dtype: DTypeLike) -> None:
        *self.starts, size = accumulate((m.n_rows + m.n_valid for m in members), initial=0)
        self.features = np.zeros((size, width), dtype)  # [row, padded feature]
        self.labels = np.empty(size, dtype)  # [row]: class codes, or standardised numbers
        self.weights = np.ones(size, dtype)  # [row]
        self.valid_rows = []  # for each member [validation row]
        for member, start in zip(members, self.starts, strict=True):
            middle = start + member.n_rows
            self.valid_rows.append(np.arange(middle, middle + member.n_valid))
            mean, deviation = member.target_scaling()
            for first, x, y in (
                (start, member.x, member.y),
                (middle, member.x_valid, member.y_valid),
            ):
                if x is not None:
                    rows = slice(first, first + len(x))
                    self.features[rows, : x.shape[1]] = x
                    self.labels[rows] = (np.asarray(y, np.float64) - mean) / (deviation or 1)
            if member.weight is not None:
                self.weights[start:middle] = member.weight


class BatchStream:
    """One shuffle of a member's rows after another, cut into full batches."""

    def __init__(self, member: Member, start: int = 0) -> None:
        self._rows, self._batch_size = np.arange(start, start + member.n_rows), member.batch_size
        self._random = np.random.default_rng([member.seed, 1])
        self._waiting = self._rows[:0]  # [row]

    def take(self, n_steps: int) -> NDArray[np.int64]:
        """The next batches, as rows of the table [step, batch]."""
        if len(self._rows) == self._batch_size:  # order within a batch changes nothing
            return np.tile(self._rows, (n_steps, 1))
        wanted = n_steps * self._batch_size
        if (missing := wanted - len(self._waiting)) > 0:
            shuffles = np.tile(self._rows, (-(-missing // len(self._rows)), 1))  # [epoch, row]
            self._random.permuted(shuffles, axis=1, out=shuffles)
            self._waiting = np.concatenate([self._waiting, shuffles.ravel()])
        taken, self._waiting = self._waiting[:wanted], self._waiting[wanted:]
        return taken.reshape(n_steps, self._batch_size)


class Round(NamedTuple):
    """What a run of steps gave. A score is the mean loss and the accuracy."""

    train_scores: NDArray[Any]  # [step, member, 2]
    valid_scores: NDArray[Any]  # [stop, 2]
    states: NDArray[Any]  # [stop, state]


class Trainer(Protocol):
    layout: Layout
    table: Table

    def run(self, rows: NDArray[np.int64], stops: NDArray[np.int64]) -> Round:
        """Train on `rows` [step, member, batch].

        Each of the sorted `stops` [stop, 2] names a step and a member, which is then validated
        and has its state copied.
        """
