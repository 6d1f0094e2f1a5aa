"""Which rows train and which are tested. Outer and inner splits follow the same rules."""

import hashlib
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Ints
from wineeval.data.shuffle import seed_for, shuffled
from wineeval.data.target import MOST_LEVELS
from wineeval.errors import InputError
from wineeval.experiment import Experiment
from wineeval.protocol.stratify import deal
from wineeval.wording import listed

Split = tuple[Ints, Ints]

REGRESSION_STRATA = 10
JACKKNIFE_BLOCKS = 40


@dataclass(frozen=True)
class Fold:
    """`train` and `test` index the Dataset's rows. `reseed` is added to the model seed, and
    then also replaces the seeds that a model was given."""

    repeat: int
    number: int
    train: Ints
    test: Ints
    reseed: int = 0


def make_folds(data: Dataset, experiment: Experiment) -> list[Fold]:
    rows = np.arange(len(data.y))
    folds = []
    for repeat in range(experiment.repeats):
        seed = seed_for(experiment.seed, "folds", repeat)
        if experiment.test is not None:
            splits = [_fixed_test(data)]
        elif experiment.holdout is not None:
            splits = [hold_out(data, rows, experiment.holdout, seed)]
        else:
            splits = k_fold(data, rows, experiment.folds, seed)
        if any(len(train) < 2 or not len(test) for train, test in splits):
            raise InputError(_too_few(data, experiment))
        folds += [Fold(repeat, number, *split) for number, split in enumerate(splits)]
    return folds


def k_fold(data: Dataset, rows: Ints, k: int, seed: int) -> list[Split]:
    """With too few groups or times, a side comes back empty."""
    if data.time is not None:
        return forward(data, rows, [(part + 1) / (k + 1) for part in range(k)])
    parts = deal(_strata(data, rows), data.groups[rows], [1 / k] * k, seed)
    return [(rows[parts != part], rows[parts == part]) for part in range(k)]


def hold_out(data: Dataset, rows: Ints, share: float, seed: int) -> Split:
    """A class's last training group is never held out, unless time leaves no choice."""
    if data.time is not None:
        return forward(data, rows, [1 - share])[0]
    strata, groups = _strata(data, rows), data.groups[rows]
    held = deal(strata, groups, [1 - share, share], seed) == 1
    if data.target.kind == "classify":
        for lost in np.setdiff1d(strata[held], strata[~held]):
            held &= groups != groups[strata == lost][0]
    return rows[~held], rows[held]


def jackknife_blocks(data: Dataset, folds: list[Fold]) -> Ints:
    """Each row's block: tested groups dealt at random or, in time, stretches of the timeline."""
    tested = np.zeros(len(data.y), bool)
    for fold in folds:
        tested[fold.test] = True
    if data.time is not None:
        ranks = np.unique(data.time[tested], return_inverse=True)[1]
    else:
        groups = pd.factorize(data.groups[tested])[0]
        ranks = shuffled(groups.max() + 1, 0)[groups]
    blocks = np.zeros(len(data.y), np.int64)
    count = int(ranks.max()) + 1
    blocks[tested] = ranks * min(JACKKNIFE_BLOCKS, count) // count
    return blocks


def fold_notes(data: Dataset, folds: list[Fold]) -> list[str]:
    """What a reader of the scores should know: classes never learned or never tested, and rows
    kept out of training."""
    notes = []
    if data.target.kind == "classify":
        unlearned, tested = np.zeros((2, data.target.n_classes), bool)
        for fold in folds:
            train, test = (
                np.bincount(data.y[rows], minlength=len(tested)) for rows in (fold.train, fold.test)
            )
            unlearned |= (train == 0) & (test > 0)
            tested |= test > 0
        for what, chosen in (
            ("tested in a fold that has none of them to train on", unlearned),
            ("never tested, which count as 0 in macro-F1", ~tested),
        ):
            if labels := [str(data.target.classes[i]) for i in np.flatnonzero(chosen)]:
                notes.append(f"classes {what}: {listed(labels)}")
    if data.in_test_table.any() and (unused := (~data.in_test_table).sum() - len(folds[0].train)):
        late = ", or not before the test table in time," if data.time is not None else ""
        notes.append(f"rows that are a test row's copy or group{late} do not train: {unused:,}")
    return notes


def folds_digest(folds: list[Fold]) -> str:
    digest = hashlib.sha256()
    for fold in folds:
        for rows in (fold.train, [-1], fold.test, [-2]):
            digest.update(np.asarray(rows, "<i8").tobytes())
    return digest.hexdigest()[:32]


def _strata(data: Dataset, rows: Ints) -> Ints:
    y = data.y[rows]
    if data.target.kind == "classify":
        return y
    ordered = np.sort(y)
    levels = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    if len(levels) <= min(MOST_LEVELS, len(y) // 2):
        return np.searchsorted(levels, y)
    cuts = ordered[np.arange(1, REGRESSION_STRATA) * len(y) // REGRESSION_STRATA]
    # A value that fills a stratum alone, such as a ceiling or a run of zeros, gets its own.
    tied = np.unique(cuts[1:][cuts[1:] == cuts[:-1]])
    return np.searchsorted(cuts, y, side="right") + np.searchsorted(tied, y)


def forward(data: Dataset, rows: Ints, starts: list[float]) -> list[Split]:
    """Test each stretch of time on what came before it. Equal times are never separated."""
    assert data.time is not None
    time = data.time[rows]
    moments, counts = np.unique(time, return_counts=True)
    before = np.cumsum(counts) - counts
    cuts: list[int] = []
    for index, start in enumerate(starts):
        wanted = int(np.searchsorted(before, round(start * len(rows))))
        latest = len(moments) - len(starts) + index
        cuts.append(max(min(wanted, latest), cuts[-1] + 1 if cuts else 1))
    edges = [moments[cut] if cut < len(moments) else np.inf for cut in cuts] + [np.inf]
    return [
        _apart(data, rows[time < start], rows[(time >= start) & (time < end)])
        for start, end in pairwise(edges)
    ]


def _fixed_test(data: Dataset) -> Split:
    train, test = np.flatnonzero(~data.in_test_table), np.flatnonzero(data.in_test_table)
    if data.time is not None:
        train = train[data.time[train] < np.nanmin(data.time[test], initial=np.inf)]
    return _apart(data, train, test)


def _apart(data: Dataset, train: Ints, test: Ints) -> Split:
    return train[~np.isin(data.groups[train], data.groups[test])], test


def _too_few(data: Dataset, experiment: Experiment) -> str:
    size = f"{len(data.y):,} rows in {len(np.unique(data.groups)):,} groups"
    if experiment.test is not None:
        return "no training row is left: all are in a test row's group, or not before it in time"
    if data.time is not None:
        return (
            f"{size}, at {len(np.unique(data.time)):,} times, leave a fold with no earlier rows of "
            "other groups to train on; use fewer --folds, --time none or --group none"
        )
    if experiment.holdout is not None:
        return f"{size} are too few for --holdout {experiment.holdout:g}"
    return f"{size} are too few for {experiment.folds} folds; use fewer --folds"
