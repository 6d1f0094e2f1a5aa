"""A few hundred counters from which two tables' number of differing rows can be estimated.

Each row adds 1 to one counter, or takes 1 from it, as its hash says (a count sketch). Rows that
two tables share cancel in the difference of their sketches. No hash of any one row is kept.
Stored sketches depend on every step here, so none may change.
"""

import math
from collections.abc import Iterable

import numpy as np

from wineeval.data.dataset import Dataset
from wineeval.data.schema import Floats
from wineeval.data.shuffle import Hashes, mix, seed_for
from wineeval.data.slices import slices

COUNTERS = 512
# The standard error of `differing_rows`, as a share of it.
RELATIVE_ERROR = math.sqrt(2 / COUNTERS)
_BLOCK_CELLS = 1 << 16
# Of a float's 52 binary digits; a table that is saved again often differs in the last ones.
_DROPPED_DIGITS = 29


def sketch(data: Dataset) -> list[int]:
    """Of the features and the target, whatever the order of the rows, columns or categories."""
    hashes = np.sort(_row_hashes(data))
    copy_number = np.arange(len(hashes)) - np.searchsorted(hashes, hashes)
    hashes = mix(hashes + copy_number.astype(np.uint64))
    signs = np.where(hashes >> np.uint64(63), 1, -1)
    counters = (hashes % np.uint64(COUNTERS)).astype(np.int64)
    return np.bincount(counters, signs, COUNTERS).astype(int).tolist()


def differing_rows(first: list[int], second: list[int]) -> int:
    """An estimate of the rows that only one of the tables has."""
    return int(np.square(np.subtract(first, second)).sum())


def _row_hashes(data: Dataset) -> Hashes:
    columns, classes = data.schema.columns, data.target.classes
    salts = mix(np.array([seed_for("column", column.name) for column in columns], np.uint64))
    labels = {i: _of_labels(columns[i].levels) for i in data.schema.indices("text")}
    hashes = mix(_of_labels(classes)[data.y] if classes else _of_numbers(data.y))
    for rows in slices(len(hashes), _BLOCK_CELLS, len(columns)):
        block = data.x[rows]
        cells = _of_numbers(block)
        for index, hashed in labels.items():
            cells[:, index] = hashed[block[:, index].astype(np.int64)]
        hashes[rows] += mix(cells + salts).sum(axis=1)
    return hashes


def _of_labels(labels: Iterable[object]) -> Hashes:
    """The last stands for a missing cell, whose code is -1."""
    return np.array([*(seed_for(str(label).casefold()) for label in labels), 0], np.uint64)


def _of_numbers(values: Floats) -> Hashes:
    bits = np.where(np.isnan(values), np.nan, values + 0.0).view(np.uint64)
    return (bits + np.uint64(1 << _DROPPED_DIGITS - 1)) >> np.uint64(_DROPPED_DIGITS)
