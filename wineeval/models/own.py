"""The adapter for a user's own estimator, which gets what `cross_validate` would give it."""

import random
import re
import sys
import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from wineeval.data.dataset import Dataset
from wineeval.data.own_table import OwnTable
from wineeval.data.schema import Ints
from wineeval.data.target import Target
from wineeval.errors import one_line
from wineeval.models import parts
from wineeval.models.estimator import EstimatorModel
from wineeval.models.handover import Handover, is_number
from wineeval.models.model import Fitted, Skipped, Task
from wineeval.models.predictor import Predictor
from wineeval.protocol.training import Sample, Training
from wineeval.wording import listed

_TRIED_ROWS = 5
_MOST_WARNINGS = 3
_NO_SUBSETS = "it does not take subsets of the columns"
# No other form of the table would help.
_FINAL = (Skipped, MemoryError, OSError, ImportError)
_FOR_DEVELOPERS = (DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning)


class RefusedError(Exception):
    """It took the table in no form, and for more than one reason."""


@dataclass(frozen=True)
class OwnModel(EstimatorModel):
    """No library says reliably what a pipeline can take. So it is offered the training rows as
    they are and, each time that it raises, with a little more preparation."""

    has_sampler: bool = False

    def unsuited(self, target: Target, balance: str) -> str | None:
        if self.has_sampler and balance != "none":
            return "it holds a sampler, so takes no other balancing"
        return super().unsuited(target, balance)

    def fit_one(self, task: Task, device: str) -> Fitted:
        data = task.training.data
        if self.input != "raw":
            return self._attempt(task, task.training.sample(self.input), None, recode=True)
        assert data.own is not None
        task = replace(task, training=task.training.with_weightless_rows())
        sample, asked = task.training.sample("raw"), set[str]()
        withheld = {c.read.name: c.name for c in data.own.columns if c.role == "withheld"}
        while True:
            errors: dict[str, Exception] = {}
            for handover, recode in self._ways(task, sample, data.own, asked):
                try:
                    return self._attempt(task, sample, handover, recode)
                except _FINAL:
                    raise
                except Exception as error:
                    if wanted := _named_in(error, withheld) - asked:
                        asked |= wanted
                        break
                    if not recode and not handover.array:
                        errors[" and ".join(handover.changes())] = error
            else:
                if task.training.columns is not None:
                    raise Skipped(f"{_NO_SUBSETS}: {one_line(errors[''])}")
                raise _refusal(errors)

    def _ways(
        self, task: Task, sample: Sample, own: OwnTable, asked: set[str]
    ) -> Iterator[tuple[Handover, bool]]:
        """Each form of the table, and whether the labels are numbered from 0."""
        estimator = self.build(task.params, task.training.data.target)
        given = [c for c in own.columns if c.role != "withheld" or c.read.name in asked]
        if (subset := task.training.columns) is not None:
            if parts.counts_columns(estimator, -1):
                raise Skipped(f"{_NO_SUBSETS}: it knows them by position")
            names = {task.training.data.schema.names[index] for index in subset}
            given = [c for c in given if c.role == "withheld" or c.read.name in names]
        plain = Handover(given)
        if len(given) < len(own.columns) and parts.counts_columns(estimator, len(given)):
            lone = parts.lone_positions(estimator)
            blank = [c for i, c in enumerate(own.columns) if c not in given and i not in lone]
            plain = Handover(own.columns, [column.read.name for column in blank])
        labels = own.labels.iloc[np.unique(sample.y)] if len(own.labels) else own.labels
        is_numbered = labels.empty or (
            labels.dtype.kind == "i" and sorted(labels) == list(range(len(labels)))
        )
        return product(plain.ways(own.frame), [False] if is_numbered else [False, True])

    def _attempt(
        self, task: Task, sample: Sample, handover: Handover | None, recode: bool
    ) -> Fitted:
        data, target = task.training.data, task.training.data.target
        if handover:
            handover, x = _handed_over(handover, task.training, sample)
        else:
            x = sample.x.copy()  # other models share it, and this one may write to it
        present, y, labels = _labelled(data, sample, x, recode)
        estimator = self.build(task.params, target)
        self.settle(estimator, task, present, labels)
        _seed_globals(task.seed)
        with warnings.catch_warnings(record=True, action="always") as warned:
            started = time.perf_counter()
            if len(present) != 1:
                weight = None if sample.weight is None else sample.weight.copy()
                parts.fit(estimator, x, y, weight, _groups(data, sample.source))
            seconds = time.perf_counter() - started
            predictor = Predictor(
                estimator if len(present) != 1 else None,
                *(sample.preparer, target.n_classes, present, False, handover, labels),
            ).in_its_class_order()
            if handover:  # some models look at their rows only when they predict
                predictor.predict_rows(data, sample.source[:_TRIED_ROWS])
        notes = [sample.note] if sample.note else []
        if handover:
            notes += _said_of(handover, recode)
        return Fitted(predictor, seconds, sample.y, notes + _warning_notes(warned), outside=True)


def _handed_over(handover: Handover, training: Training, sample: Sample) -> tuple[Handover, Any]:
    data, encoded = training.data, None
    assert sample.table is not None
    if handover.text == "encoded":
        words = {c.read.name for c in handover.needed if not is_number(sample.table[c.read.name])}
        columns = [i for i in data.schema.indices("text", "date") if data.schema.names[i] in words]
        made = replace(training, columns=tuple(columns)).sample("unscaled")
        handover, encoded = replace(handover, encoder=made.preparer), made.x
    return handover.learn(sample.table, sample.x, data.schema, encoded)


def _labelled(
    data: Dataset, sample: Sample, x: Any, recode: bool
) -> tuple[Ints, Any, list[Any] | None]:
    """The classes that the sample holds, its target to suit `x`, and their labels there."""
    present, y, labels = np.empty(0, np.int64), sample.y.copy(), None
    if data.target.kind == "classify":
        present, y = np.unique(y, return_inverse=True)
    if data.own is None or sample.table is None:
        return present, y, None
    own, values = data.own.labels, pd.Series(y)
    if not len(present):
        values = values if own.dtype.kind in "iu" and (y % 1).any() else values.astype(own.dtype)
    elif not recode:
        labels, values = own.iloc[present].tolist(), own.iloc[sample.y]
    if not isinstance(x, np.ndarray):
        return present, values.set_axis(x.index).rename(own.name), labels
    if not len(present) and x.dtype == np.float32:  # for torch, whose losses want a column
        return present, values.to_numpy(np.float32, copy=True)[:, None], None
    return present, values.to_numpy(copy=True), labels


def _groups(data: Dataset, rows: Ints) -> Any:
    """The user's own values where they say it all: splitters deal groups in their sorted order."""
    if data.own is not None and data.group_column in data.own.frame:
        own = data.own.frame[data.group_column].iloc[rows]
        if np.array_equal(pd.factorize(own)[0], pd.factorize(data.groups[rows])[0]):
            return own.to_numpy()
    return data.groups[rows]


def _named_in(error: BaseException | None, names: dict[str, Any]) -> set[str]:
    """A model asks for a column by failing for the lack of it."""
    said: list[str] = []
    while error is not None and len(said) < 10:
        said.append(str(error))
        error = error.__cause__ or error.__context__
    text = "\n".join(said)
    return {
        name
        for name, own in names.items()
        if (repr(own) in text if isinstance(own, str) else str(own) in said)
    }


def _refusal(errors: dict[str, Exception]) -> Exception:
    """The first may only be about text or gaps, and the last only about our changes."""
    first, (changes, last) = errors[""], list(errors.items())[-1]
    if str(first) == str(last):
        return first
    refused = RefusedError(f"{one_line(first)[:140]}; with {changes}, {one_line(last)}")
    refused.__cause__ = first
    return refused


def _said_of(handover: Handover, recode: bool) -> list[str]:
    changes = handover.changes() + ["labels numbered from 0"] * recode
    notes = [f"it needed {', '.join(changes)}"] * bool(changes)
    if asked := [repr(c.read.name) for c in handover.needed if c.role == "withheld"]:
        notes.append(f"it asked for {listed(asked)}")
    return notes


def _warning_notes(warned: list[warnings.WarningMessage]) -> list[str]:
    notes = []
    for warning in warned:
        if not issubclass(warning.category, _FOR_DEVELOPERS):
            said = re.split(r"\n|(?<=\w\w)\. ", str(warning.message).strip())[0][:200].rstrip(".:")
            is_unsaid = "Convergence" in warning.category.__name__ and "converg" not in said.lower()
            notes.append(f"it warned{' that it did not converge' * is_unsaid}: {said}")
    return list(dict.fromkeys(notes))[:_MOST_WARNINGS]


def _seed_globals(seed: int) -> None:
    random.seed(seed)
    np.random.seed(seed)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)
