"""What a run says, and stores, about its data before it fits anything."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.experiment import Experiment
from wineeval.protocol.folds import Fold, fold_notes, folds_digest
from wineeval.protocol.prepare import MOST_CATEGORIES
from wineeval.store.record import DataSummary
from wineeval.wording import counted, listed


def summarise(data: Dataset, folds: list[Fold], experiment: Experiment) -> DataSummary:
    levels = data.target.levels(data.y)
    counts = [
        np.bincount(levels[fold.train], minlength=levels.max() + 1).tolist() for fold in folds
    ]
    return DataSummary(
        name=data.name,
        fingerprint=data.fingerprint(),
        rows=len(data.y),
        features=data.schema.names,
        target=data.target,
        copies=data.copies,
        split=_split(data, experiment),
        folds_digest=folds_digest(folds),
        train_rows=[len(fold.train) for fold in folds],
        test_rows=[len(fold.test) for fold in folds],
        train_counts=counts,
        notes=[*describe(data), *fold_notes(data, folds)],
    )


def describe(data: Dataset) -> list[str]:
    target, columns = data.target, data.schema.columns
    task = f"{target.kind} {target.name!r}"
    if target.kind == "classify":
        sizes = zip(target.classes, np.bincount(data.y), strict=True)
        task += f", {target.n_classes} classes: {listed((f'{c} ({n:,})' for c, n in sizes), 8)}"
        if target.positive is not None:
            task += f"; the positive class is {target.classes[target.positive]}"
    else:
        task += f", from {data.y.min():g} to {data.y.max():g}"
    notes = [
        f"{data.name}: {counted(len(data.y), 'row')}, {counted(len(columns), 'feature')}",
        task,
    ]
    if data.in_test_table.any():
        notes[0] += f"; {data.in_test_table.sum():,} of the rows are the test table's"
    if data.left_out:
        notes.append(f"left out: {'; '.join(_by_reason(data.left_out))}")
    notes += data.notes
    if many := [column.name for column in columns if len(column.levels) > MOST_CATEGORIES]:
        notes.append(
            f"only the {MOST_CATEGORIES} commonest values are told apart in {listed(many)}"
        )
    return notes


def _by_reason(left_out: dict[str, str]) -> Iterable[str]:
    names = defaultdict(list)
    for name, reason in left_out.items():
        names[reason].append(name)
    return (f"{listed(found)} ({reason})" for reason, found in names.items())


def _split(data: Dataset, experiment: Experiment) -> str:
    if experiment.test is not None:
        return "test"
    if experiment.holdout is not None:
        return "holdout"
    return "folds" if data.time is None else "forward"
