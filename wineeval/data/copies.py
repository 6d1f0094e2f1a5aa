"""Finding rows with identical features, and counting how many chance would give."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wineeval.data.schema import Floats, Ints
from wineeval.data.shuffle import mix, shuffled
from wineeval.data.target import Values


@dataclass(frozen=True)
class Repeats:
    """`chance` is `count` with each column shuffled on its own. `agreeing` is the share of the
    repeats that have their group's commonest target."""

    groups: Ints
    count: int
    chance: int
    agreeing: float


def identical_rows(coded: Floats, shuffle: bool = False) -> Ints:
    """One number for each distinct row, in order of first appearance."""
    hashes = np.zeros(len(coded), np.uint64)
    order = step = shuffled(len(coded), 0) if shuffle else None
    for column in coded.T:
        bits = np.where(np.isnan(column), np.nan, column).view(np.uint64)
        if step is not None:
            # Powers of one permutation are as good as fresh ones, and need no further sort.
            bits, order = bits[order], step[order]
        hashes = mix(hashes + mix(bits) + np.uint64(1))
    return pd.factorize(hashes)[0]


def count_repeats(coded: Floats, y: Values) -> Repeats:
    groups = identical_rows(coded)
    distinct = int(groups.max()) + 1
    count = len(groups) - distinct
    if not count:
        return Repeats(groups, 0, 0, 1.0)
    chance = len(groups) - 1 - int(identical_rows(coded, shuffle=True).max())
    pairs = same_in_both(groups, pd.factorize(y)[0])
    commonest = np.zeros(distinct, np.int64)
    np.maximum.at(commonest, groups, np.bincount(pairs)[pairs])
    return Repeats(groups, count, chance, float(commonest.sum() - distinct) / count)


def same_in_both(first: Ints, second: Ints) -> Ints:
    """Groups of the rows that are together in both groupings."""
    return pd.factorize(first * (second.max() + 1) + second)[0]


def same_in_either(first: Ints, second: Ints) -> Ints:
    """The smallest groups that split neither grouping."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]


def first_of_each(groups: Ints) -> Ints:
    return np.flatnonzero(~pd.Series(groups).duplicated().to_numpy())
