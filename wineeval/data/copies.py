"""Finding rows with identical features, and counting how many chance would give."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from wineeval.data.schema import Floats, Ints
from wineeval.data.shuffle import Hashes, mix, shuffled
from wineeval.data.target import Values

BLOCK_ROWS = 4096
SORTING_COLUMNS, MOST_BOOKKEEPING = 24, 4


@dataclass(frozen=True)
class Repeats:
    """`chance` is `count` with each column shuffled on its own. `agreeing` is the share of the
    repeats that have their group's commonest target."""

    groups: Ints
    count: int
    chance: int
    agreeing: float


def identical_rows(coded: Floats) -> Ints:
    """One number for each distinct row, in order of first appearance."""
    return pd.factorize(_hashes(coded))[0]


def count_repeats(coded: Floats, y: Values) -> Repeats:
    groups = identical_rows(coded)
    count = len(groups) - int(groups.max()) - 1
    if not count:
        return Repeats(groups, 0, 0, 1.0)
    by_chance = np.sort(_hashes(coded, shuffle=True))
    repeated = np.bincount(groups)[groups] > 1
    sets = pd.factorize(groups[repeated])[0]
    pairs = same_in_both(sets, pd.factorize(y[repeated])[0])
    commonest = np.zeros(sets.max() + 1, np.int64)
    np.maximum.at(commonest, sets, np.bincount(pairs)[pairs])
    chance = int((by_chance[1:] == by_chance[:-1]).sum())
    return Repeats(groups, count, chance, float((commonest - 1).sum()) / count)


def _hashes(coded: Floats, shuffle: bool = False) -> Hashes:
    """Of each row, a cache-sized block at a time.

    `shuffle` puts the rows in random order and slides column j up by j rows. That is as good as
    shuffling each column on its own, and reads each row once.
    """
    size, width = coded.shape
    order = shuffled(size, 0) if shuffle else np.arange(size)
    hashes = np.empty(size, np.uint64)
    for start in range(0, size, BLOCK_ROWS):
        length = min(BLOCK_ROWS, size - start)
        rows = order.take(np.arange(start, start + length + shuffle * width), mode="wrap")
        block = coded.take(rows, axis=0)
        block[np.isnan(block)] = np.nan  # NaN has many bit patterns
        running = np.zeros(length, np.uint64)
        for index, bits in enumerate(block.view(np.uint64).T):
            running = mix(running + mix(bits[shuffle * index :][:length]) + np.uint64(1))
        hashes[start : start + length] = running
    return hashes


def telling_apart(coded: Floats, y: Values, fewest: float) -> list[list[int]]:
    """Small sets of columns, each all that tells `fewest` or more pairs of rows apart.

    Rows that share the target are sorted by the other columns, finest first, so that twins become
    neighbours. The finest columns may be the very ones sought, so each in turn is put aside.
    """
    size, width = coded.shape
    glimpse = coded[:: max(1, size // 1000)]
    finest = np.argsort([-len(pd.unique(column)) for column in glimpse.T], kind="stable")
    finest = finest[:SORTING_COLUMNS]
    codes = (pd.factorize(coded[:, index], use_na_sentinel=False)[0] for index in finest)
    # A column with too few repeats of its own could never be sorted by.
    keys = {
        rank: key.astype(np.int32) for rank, key in enumerate(codes) if size - key.max() > fewest
    }
    labels = pd.factorize(y)[0]
    found: Counter[tuple[int, ...]] = Counter()
    for aside in range(min(MOST_BOOKKEEPING, width)):
        rows, sets = np.arange(size), labels
        for key in (key for rank, key in keys.items() if rank >= aside):
            finer = same_in_both(sets, key[rows])
            if len(rows) - finer.max() - 1 >= fewest:
                in_company = np.bincount(finer)[finer] > 1
                rows, sets = rows[in_company], pd.factorize(finer[in_company])[0]
        firsts = rows[first_of_each(sets)[sets]]
        twins = np.flatnonzero(firsts != rows)
        step = max(1, len(twins) // 2000)
        first, second = coded[rows[twins[::step]]], coded[firsts[twins[::step]]]
        differ = (first != second) & ~(np.isnan(first) & np.isnan(second))
        few = differ[differ.sum(axis=1) <= min(MOST_BOOKKEEPING, width // 2)]
        patterns = Counter(tuple(np.flatnonzero(row).tolist()) for row in few)
        found |= {columns: count * step for columns, count in patterns.items() if columns}
    return [list(columns) for columns, count in found.most_common(2) if count >= fewest]


def same_in_both(first: Ints, second: Ints) -> Ints:
    """Groups of the rows that are together in both groupings."""
    return pd.factorize(first * (second.max() + 1) + second)[0]


def same_in_either(first: Ints, second: Ints) -> Ints:
    """The smallest groups that split neither grouping."""
    offset = first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(len(first)), (first, second + offset)), shape=(size, size))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]


def first_of_each(groups: Ints) -> Ints:
    first = np.full(groups.max() + 1, len(groups))
    np.minimum.at(first, groups, np.arange(len(groups)))
    return np.sort(first[first < len(groups)])
