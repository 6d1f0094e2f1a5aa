"""Decision trees, and the mean of many."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from wineeval.data.schema import Floats, Ints
from wineeval.data.slices import slices

LEAF = -1
_WALKS_AT_ONCE, _STEPS_BETWEEN_LOOKS = 1 << 14, 4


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
        narrow: Any = np.array([left, right, feature], np.int32)
        return cls(
            roots, narrow[0], narrow[1], narrow[2], threshold, values, int(estimator.n_features_in_)
        )

    def predict(self, x: Floats) -> Floats:
        return self.predict_proba(x)[:, 0]

    def predict_proba(self, x: Floats) -> Floats:
        """The mean of the leaves that each row reaches: [row, output]."""
        cells = x.astype(np.float32).reshape(len(x), self.n_features).ravel()  # as it was fitted
        total = np.zeros((len(x), self.values.shape[1]))
        for part in slices(len(self.roots), _WALKS_AT_ONCE, len(x)):
            roots = self.roots[part]
            for leaves in self._leaves(cells, roots).reshape(len(roots), len(x)):
                total += self.values.take(leaves, axis=0)
        return total / len(self.roots)

    def _leaves(self, cells: Any, roots: Ints) -> Ints:
        """That of each row in each of these trees."""
        children, feature = self._endless
        starts = np.tile(np.arange(0, len(cells), self.n_features), len(roots))
        reached = np.repeat(roots, len(cells) // self.n_features).astype(np.intp)
        walks, nodes = np.arange(len(reached)), reached
        while len(walks):
            for _ in range(_STEPS_BETWEEN_LOOKS):
                beyond = cells.take(starts + feature.take(nodes)) > self.threshold.take(nodes)
                nodes = children.take(2 * nodes + beyond)
            reached[walks] = nodes
            going = np.flatnonzero(self.left.take(nodes) != LEAF)
            walks, nodes, starts = walks.take(going), nodes.take(going), starts.take(going)
        return reached

    @cached_property
    def _endless(self) -> tuple[Ints, Ints]:
        """Each node's two children and its column, where a leaf leads to itself."""
        is_leaf, own = self.left == LEAF, np.arange(len(self.left))
        sides = [np.where(is_leaf, own, side) for side in (self.left, self.right)]
        return np.column_stack(sides).ravel(), np.where(is_leaf, 0, self.feature).astype(np.intp)


@dataclass(eq=False)
class CutRegressor:
    """Class i lies between `cuts[i - 1]` and `cuts[i]`."""

    regressor: Any
    cuts: Floats

    def predict(self, x: Floats) -> Any:
        return np.searchsorted(self.cuts, self.regressor.predict(x))
