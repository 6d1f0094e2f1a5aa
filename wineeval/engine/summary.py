"""What a run stores about its data and its folds."""

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.data.description import describe
from wineeval.data.sketch import sketch
from wineeval.engine.setup import Setup
from wineeval.experiment import Experiment
from wineeval.protocol.folds import fold_notes, folds_digest
from wineeval.store.record import DataSummary


def summarise(setup: Setup) -> DataSummary:
    data, folds, experiment = setup.data, setup.folds, setup.experiment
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
        group=data.group_column,
        decisions=list(data.decisions),
        sketch=sketch(data),
    )


def _split(data: Dataset, experiment: Experiment) -> str:
    if experiment.cv:
        return "given"
    if experiment.test is not None:
        return "test"
    if experiment.holdout is not None:
        return "holdout"
    return "folds" if data.time is None else "forward"
