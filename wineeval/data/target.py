"""What is predicted: the kind of task, its classes and their order."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from wineeval.data.columns import kind_of
from wineeval.data.dates import words_of
from wineeval.data.limits import MAX_CLASSES
from wineeval.data.schema import Floats, Ints
from wineeval.errors import InputError, require_known
from wineeval.experiment import Kind, Question

Label = str | int | float | bool
# Class codes when classifying, numbers when regressing.
Values = NDArray[Any]

MOST_LEVELS = 20
LEVEL_BINS = 10
_AMOUNT_NAME = (
    r".*\b(n|num|number of|count|size|per|rate|time|price|score|total|amount|quantity|rank|age"
    r"|percent\w*|(year|month|week|day|hour|minute)s?)\b.*"
)
_CLASS_NAME = (
    r".*\b(class(es)?|labels?|categor(y|ies)|species|cluster|letter|type|id|code)"
    r"( (no|nr|number|index|idx))?|\w*classid"
)


@dataclass(frozen=True)
class Target:
    """`classes` are the user's own labels; `positive` is an index into them, when there are two.
    `costs[true class][label]` is what giving that label costs."""

    name: str
    kind: Kind
    classes: list[Label]
    ordered: bool = False
    positive: int | None = None
    costs: list[list[float]] | None = None

    @property
    def n_classes(self) -> int:
        return len(self.classes)

    def labels(self, values: Values) -> Values:
        if self.kind == "regress":
            return values
        return np.array(self.classes, object if isinstance(self.classes[0], str) else None)[values]

    def as_numbers(self, values: Values) -> Floats:
        """Ordered classes on their own scale: the labels where they are numbers, else ranks."""
        if self.kind == "classify" and not isinstance(self.classes[0], str):
            values = self.labels(values)
        return values.astype(float)

    def levels(self, values: Values) -> Ints:
        """Classes; for numbers their distinct values, or equal-width bins where there are many."""
        if self.kind == "classify":
            return values
        distinct, codes = np.unique(values, return_inverse=True)
        if len(distinct) <= MOST_LEVELS:
            return codes
        cuts = np.linspace(distinct[0], distinct[-1], LEVEL_BINS + 1)[1:-1]
        return np.unique(np.searchsorted(cuts, values), return_inverse=True)[1]


def read_target(column: pd.Series, question: Question) -> tuple[Target, Values]:
    """The target and its values, from a column with no missing cell."""
    name, numeric = str(column.name), kind_of(column) == "number"
    if kind_of(column) == "date":
        raise InputError(f"the target {name!r} holds dates; predict a number or a class")
    if not numeric and (question.bins or question.kind == "regress"):
        option = "--bins" if question.bins else "--kind regress"
        raise InputError(f"{option} needs a numeric target, but {name!r} holds {column.iloc[0]!r}")
    if column.nunique() < 2:
        raise InputError(f"the target {name!r} has one value only, so there is nothing to predict")
    about_classes = question.bins or question.order or question.positive
    kind = question.kind or ("classify" if about_classes or _looks_like_classes(column) else None)
    if kind != "classify":
        return Target(name, "regress", []), column.to_numpy(float)
    classes, codes = _cut(column, question.bins) if question.bins else _classes(column, question)
    ordered = numeric or bool(question.order)
    return Target(name, kind, classes, ordered, _positive(classes, codes, question)), codes


def _looks_like_classes(column: pd.Series) -> bool:
    distinct = column.nunique()
    if kind_of(column) != "number" or distinct == 2:
        return True
    if distinct > len(column) / 2 or (column % 1).any():
        return False
    if distinct <= MOST_LEVELS:
        return True
    words = words_of(str(column.name))
    if re.fullmatch(_AMOUNT_NAME, words):
        return False
    if re.fullmatch(_CLASS_NAME, words):
        return True
    # Measurements thin out at their ends. Codes from 0 or 1 are often about equally common.
    counts = column.value_counts()
    is_numbering = column.min() % 100 in (0, 1) and column.max() - column.min() + 1 == distinct
    is_even = counts.min() >= 10 and counts.max() <= 3 * counts.min()
    if is_numbering and is_even:
        raise InputError(
            f"the target {column.name!r} numbers {distinct} about equally common values: give "
            "--kind classify if they are codes, or --kind regress if they are amounts"
        )
    return False


def _classes(column: pd.Series, question: Question) -> tuple[list[Label], Ints]:
    if kind_of(column) == "number" and (column % 1 == 0).all() and column.abs().max() < 2**63:
        column = column.astype(np.int64)
    codes, found = pd.factorize(column, sort=True)
    classes = found.tolist()
    if len(classes) > MAX_CLASSES or len(classes) > max(2, 0.9 * len(column)):
        raise InputError(
            f"the target {column.name!r} has {len(classes):,} classes in {len(column):,} rows (the "
            f"limit is {MAX_CLASSES:,}, and classes must repeat); check --target, --kind or --bins"
        )
    if question.order:
        names = [str(label) for label in classes]
        order = [_as_label(name, classes) for name in question.order]
        require_known("class in --order", order, names)
        if missing := [name for name in names if name not in order]:
            raise InputError(f"--order must list every class, and lacks {missing[0]!r}")
        ranks = np.argsort(np.argsort([order.index(name) for name in names]))
        classes, codes = [classes[i] for i in np.argsort(ranks)], ranks[codes]
    return classes, codes.astype(np.int64)


def _as_label(typed: str, classes: list[Label]) -> str:
    """`true` names the class True, and `1.0` the class 1. Text is taken as typed."""
    if isinstance(classes[0], bool):
        return typed.title()
    with suppress(ValueError):
        return str(next((label for label in classes if label == float(typed)), typed))
    return typed


def _cut(column: pd.Series, edges: tuple[float, ...]) -> tuple[list[Label], Ints]:
    codes = np.searchsorted(edges, column.to_numpy(float))
    shown = [f"{edge:.15g}" for edge in edges]
    classes: list[Label] = [f"<={shown[0]}", *(f"({a},{b}]" for a, b in pairwise(shown))]
    classes.append(f">{shown[-1]}")
    counts = np.bincount(codes, minlength=len(classes))
    if not counts.all():
        raise InputError(
            f"--bins leaves the class {classes[int(counts.argmin())]} empty: {column.name!r} runs "
            f"from {column.min():g} to {column.max():g}"
        )
    return classes, codes


def _positive(classes: list[Label], codes: Ints, question: Question) -> int | None:
    if question.positive is None:
        return int(2 * codes.sum() <= len(codes)) if len(classes) == 2 else None
    if len(classes) != 2:
        raise InputError(f"--positive needs two classes, but the target has {len(classes)}")
    names = [str(label) for label in classes]
    wanted = _as_label(question.positive, classes)
    require_known("class in --positive", [wanted], names)
    return names.index(wanted)
