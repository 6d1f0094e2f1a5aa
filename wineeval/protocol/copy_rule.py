"""Deciding whether identical rows are copies of one observation, and keeping copies together."""

from dataclasses import replace

import numpy as np
import pandas as pd
lazy from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from wineeval.data.copies import (
    Repeats,
    count_repeats,
    first_of_each,
    identical_rows,
    same_in_both,
    same_in_either,
)
from wineeval.data.dataset import Dataset
from wineeval.data.schema import Floats, Ints
from wineeval.data.shuffle import shuffled
from wineeval.data.target import Values
from wineeval.errors import InputError
from wineeval.protocol.stratify import deal
from wineeval.wording import repeated_rows

TREE_ROWS = 20_000
TREE_FOLDS = 5
# Wide tables give the tree fewer rows, but enough that noise stays below SAME_SCORE.
TREE_CELLS, FEWEST_TREE_ROWS = 200_000, 4_000
SAME_SCORE = 0.03
FINE_VALUES = 100


def settle_copies(data: Dataset, policy: str) -> Dataset:
    """The data with its copies grouped, dropped or left apart, and a note that says which."""
    copies, count = _find(data) if policy == "auto" else _counted(identical_rows(_compared(data)))
    size = len(data.y)
    found = repeated_rows(count, size)
    if not count:
        return _noted(data, "none", "no row repeats another")
    if policy == "split":
        return _noted(data, "split", f"{found}; they may cross folds, which can flatter models")
    if copies.max() + 1 == size:
        why = "as so few distinct values repeat anyway, they count as separate observations"
        return _noted(data, "split", f"{found}; {why}")
    has_groups = data.groups.max() + 1 < size
    data = replace(data, groups=same_in_either(data.groups, copies) if has_groups else copies)
    if policy != "drop":
        if data.in_test_table.any() or data.time is not None:
            return _noted(data, "group", f"{found}; no row trains when its copy is tested")
        return _noted(data, "group", f"{found}; each set of copies stays in one fold")
    same = same_in_both(copies, 2 * pd.factorize(data.y)[0] + data.in_test_table)
    kept = np.union1d(first_of_each(same), np.flatnonzero(data.in_test_table))
    dropped = f"the {size - len(kept):,} that also repeat its target are dropped"
    return _noted(data.only(kept), "drop", f"{found}; {dropped}")


def _noted(data: Dataset, copies: str, note: str) -> Dataset:
    return replace(data, copies=copies, notes=(*data.notes, note), unchosen=data.unchosen[:, :0])


def _compared(data: Dataset) -> Floats:
    """The features but ids, which would hide every copy."""
    return np.delete(data.x, data.ids, axis=1) if 0 < len(data.ids) < data.x.shape[1] else data.x


def _counted(copies: Ints) -> tuple[Ints, int]:
    return copies, len(copies) - 1 - int(copies.max())


def _find(data: Dataset) -> tuple[Ints, int]:
    """Each row's set of copies, and the repeats to report.

    All usable columns are judged first, so that a choice of features cannot hide copies; then
    the features alone, on one row of each set found so far.
    """
    copies, apart = np.arange(len(data.y)), 0
    x = _compared(data)
    views = [np.hstack([x, data.unchosen]), x] if data.unchosen.size else [x]
    for view in views:
        rows = first_of_each(copies)
        coded, y = (view, data.y) if len(rows) == len(view) else (view[rows], data.y[rows])
        repeats = count_repeats(coded, y)
        if repeats.count and _are_copies(repeats, coded, y, data.target.kind == "classify"):
            copies = repeats.groups[copies]
        apart = repeats.count
    return copies, _counted(copies)[1] or apart


def _are_copies(repeats: Repeats, coded: Floats, y: Values, classify: bool) -> bool:
    if repeats.count > 4 * repeats.chance and repeats.agreeing >= 0.7:
        return True
    if len(y) >= 10 * (len(y) - repeats.count):
        return False
    if repeats.count <= 1.15 * repeats.chance and repeats.agreeing < 0.97:
        return False
    if len(y) - repeats.count < TREE_FOLDS:
        return False
    if repeats.count <= SAME_SCORE / 3 * len(y):
        return True  # so few rows cannot move the tree's score
    apart, grouped = _tree_scores(coded, y, repeats.groups, classify)
    gap = apart - grouped
    if abs(gap.mean()) <= max(SAME_SCORE, 2 * gap.std() / np.sqrt(len(gap))):
        return True
    # Grouping is wrong where a few values make up the whole table, not among fine measurements.
    is_fine = max(len(pd.unique(column)) for column in coded.T) >= FINE_VALUES
    if is_fine and repeats.count > 2 * repeats.chance and repeats.agreeing >= 0.7:
        return True
    raise InputError(
        f"{repeats.count:,} rows repeat another row's features, and the table cannot tell why: a "
        f"tree's {'accuracy' if classify else 'R2'} is {apart.mean():.2f} with them split and "
        f"{grouped.mean():.2f} grouped. Give --copies group if they are copies of one observation, "
        "or --copies split if they are separate ones"
    )


def _tree_scores(coded: Floats, y: Values, groups: Ints, classify: bool) -> list[Floats]:
    """Each row's score, with identical rows split and with them grouped."""
    most = np.clip(TREE_CELLS // coded.shape[1], FEWEST_TREE_ROWS, TREE_ROWS)
    sampled = shuffled(int(groups.max()) + 1, 0)[groups] <= (groups.max() + 1) * most / len(y)
    coded, y, groups = coded[sampled], y[sampled], groups[sampled]
    if not classify:
        y = (y - y.mean()) / (y.std() or 1)  # the tree takes tiny variances for none
    ranks = pd.DataFrame(coded).rank(method="dense").to_numpy()
    tree = (DecisionTreeClassifier if classify else DecisionTreeRegressor)(random_state=0)
    strata = y if classify else np.zeros(len(y), np.int64)
    scores = []
    for units in (np.arange(len(y)), groups):
        parts = deal(strata, units, [1 / TREE_FOLDS] * TREE_FOLDS, 0)
        predicted = np.empty_like(y)
        for part in np.unique(parts):
            test = parts == part
            predicted[test] = tree.fit(ranks[~test], y[~test]).predict(ranks[test])
        scores.append(1.0 * (predicted == y) if classify else 1 - (predicted - y) ** 2)
    return scores
