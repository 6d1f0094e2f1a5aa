"""Decision trees, and the mean of many."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from wineeval.data.schema import Floats, Ints

LEAF = -1


class DamagedTreeError(ValueError):
    pass


def check_nodes(left: Ints, right: Ints, feature: Ints, n_features: int) -> None:
    """Every child comes after its parent, so a walk stays inside the tree, and ends."""
    inner = np.flatnonzero(left != LEAF)
    children = np.stack([left[inner], right[inner]])
    if not len(left) or ((children <= inner) | (children >= len(left))).any():
        raise DamagedTreeError("a tree's nodes point outside it")
    if ((feature[inner] < 0) | (feature[inner] >= n_features)).any():
        raise DamagedTreeError("a tree splits on a column that does not exist")


@dataclass(eq=False)
class Trees:
    """The nodes of all trees, one tree after another. A row goes left up to the threshold."""

    roots: Ints  # [tree]
    left: Ints  # [node], like the next three
    right: Ints
    feature: Ints
    threshold: Floats
    values: Floats  # [node, output]
    n_features: int

    def __post_init__(self) -> None:
        check_nodes(self.left, self.right, self.feature, self.n_features)
        if not len(self.roots) or self.roots.min() < 0:
            raise DamagedTreeError("a forest lacks its trees")

    @classmethod
    def of(cls, estimator: Any) -> Self:
        """From a tree or a forest of scikit-learn's."""
        trees = [each.tree_ for each in getattr(estimator, "estimators_", [estimator])]
        sizes = [len(tree.feature) for tree in trees]
        roots = np.cumsum(sizes) - sizes
        left, right, feature, threshold, values = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("children_left", "children_right", "feature", "threshold", "value")
        )
        is_inner, offsets = left != LEAF, np.repeat(roots, sizes)
        left, right = (np.where(is_inner, side + offsets, LEAF) for side in (left, right))
        values = np.where(is_inner[:, None], 0, values[:, 0])  # only leaves answer
        return cls(roots, left, right, feature, threshold, values, int(estimator.n_features_in_))

    def predict(self, x: Floats) -> Floats:
        return self.predict_proba(x)[:, 0]

    def predict_proba(self, x: Floats) -> Floats:
        """The mean of the leaves that each row reaches: [row, output]."""
        cells = x.astype(np.float32).reshape(len(x), self.n_features).ravel()  # as it was fitted
        total = np.zeros((len(x), self.values.shape[1]))
        children = np.column_stack([self.left, self.right]).ravel()
        for root in self.roots:
            reached = np.full(len(x), root)
            rows, nodes = np.arange(len(x)), reached.copy()
            while (going := self.left[nodes] != LEAF).any():
                rows, nodes = rows[going], nodes[going]
                beyond = cells[rows * self.n_features + self.feature[nodes]] > self.threshold[nodes]
                reached[rows] = nodes = children[2 * nodes + beyond]
            total += self.values[reached]
        return total / len(self.roots)


@dataclass(eq=False)
class CutRegressor:
    """Class i lies between `cuts[i - 1]` and `cuts[i]`."""

    regressor: Any
    cuts: Floats

    def predict(self, x: Floats) -> Any:
        return np.searchsorted(self.cuts, self.regressor.predict(x))
