"""How alike chosen pairs of rows are, set against any two rows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from wineeval.data.schema import Floats, Ints
from wineeval.data.shuffle import shuffled
from wineeval.data.target import Values

Pairs = tuple[Ints, Ints]


@dataclass(frozen=True)
class Likeness:
    """Of one column. Labels are equal or not; numbers differ by the square of their ranks' gap.

    `usual` is the mean distance between any two rows, and `spread` its standard deviation
    as a share of that.
    """

    values: Values
    is_labels: bool
    usual: float
    spread: float

    @classmethod
    def of(cls, column: Values, is_labels: bool) -> Likeness:
        if is_labels:
            codes = pd.factorize(column, use_na_sentinel=False)[0]
            usual = 1 - float(((np.bincount(codes) / len(codes)) ** 2).sum())
            return cls(codes, True, usual, np.sqrt((1 - usual) / usual) if usual else 0.0)
        _, codes, counts = np.unique(column, return_inverse=True, return_counts=True)
        ranks = (np.cumsum(counts) - counts / 2)[codes]
        ranks -= ranks.mean()
        variance = float((ranks**2).mean())
        kurtosis = float((ranks**4).mean()) / variance**2 if variance else 0.0
        return cls(ranks, False, 2 * variance, np.sqrt((kurtosis + 1) / 2))

    def among(self, pairs: Pairs) -> float:
        """1 when the rows of each pair are equal, 0 when they are as alike as any two."""
        first, second = self.values[pairs[0]], self.values[pairs[1]]
        if not self.usual or not len(first):
            return 0.0
        distances = first != second if self.is_labels else (first - second) ** 2
        return 1 - float(distances.mean()) / self.usual

    def noise(self, pairs: Pairs) -> float:
        """The standard error of `among`, for so many pairs taken at random."""
        return float(self.spread / np.sqrt(max(len(pairs[0]), 1)))


def neighbours(*keys: Values) -> Pairs:
    """Each row and the next, sorted by the keys, of which the first counts most.

    Rows are shuffled first, so that the file's order among equal keys counts for nothing.
    """
    order = shuffled(len(keys[0]), 0)
    order = order[np.lexsort([key[order] for key in reversed(keys)])]
    return order[:-1], order[1:]


def sharing(pairs: Pairs, column: Floats | Ints, shared: bool = True) -> Pairs:
    """The pairs whose rows have one value of the column or, if not `shared`, the others."""
    chosen = (column[pairs[0]] == column[pairs[1]]) == shared
    return pairs[0][chosen], pairs[1][chosen]
